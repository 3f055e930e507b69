/* What is expected of native XDP on the drivers that no test rig has. */
#include "state/hooks/device.h"

#include <linux/version.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static struct nic nic_with(const char *driver, bool up)
{
	return (struct nic){
		.link = {.name = "eth0", .up = up, .mtu = 1500},
		.driver = phrase_of("%s", driver),
		.kernel = KERNEL_VERSION(6, 12, 0),
	};
}

static void a_driver_that_caps_the_mtu_gets_xdp_only_once_the_link_is_up(void **state)
{
	const char *const drivers[] = {"ixgbe", "ixgbevf", "igb",     "igc",
				       "ena",	"mana",	   "mlx4_en", "gve"};

	for (size_t i = 0; i < COUNT_OF(drivers); i++) {
		struct nic up = nic_with(drivers[i], true), down = nic_with(drivers[i], false);
		struct xdp_prospect running = nic_xdp_prospect(&up),
				    at_boot = nic_xdp_prospect(&down);

		assert_int_equal(running.effect, XDP_CAPS_MTU);
		assert_int_equal(at_boot.effect, XDP_HARMS);
		assert_non_null(strstr(running.why.text, drivers[i]));
		assert_non_null(strstr(at_boot.why.text, "MTU"));
	}
}

static void some_drivers_cap_the_mtu_only_on_old_kernels(void **state)
{
	struct nic nic = nic_with("i40e", false);

	assert_int_equal(nic_xdp_prospect(&nic).effect, XDP_HARMLESS);
	nic.kernel = KERNEL_VERSION(6, 1, 0);
	assert_int_equal(nic_xdp_prospect(&nic).effect, XDP_HARMS);
}

static void a_driver_that_merges_segments_gets_xdp_only_if_that_is_off(void **state)
{
	const char *const drivers[] = {"virtio_net", "bnxt_en", "qede"};

	for (size_t i = 0; i < COUNT_OF(drivers); i++) {
		struct nic nic = nic_with(drivers[i], true);

		assert_int_equal(nic_xdp_prospect(&nic).effect, XDP_HARMLESS);
		nic.takes_super_packets = true;
		assert_int_equal(nic_xdp_prospect(&nic).effect, XDP_HARMS);
	}
}

static void an_unknown_driver_gets_xdp(void **state)
{
	struct nic nic = nic_with("igb2", false);

	nic.takes_super_packets = true;
	assert_int_equal(nic_xdp_prospect(&nic).effect, XDP_HARMLESS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_driver_that_caps_the_mtu_gets_xdp_only_once_the_link_is_up),
		cmocka_unit_test(some_drivers_cap_the_mtu_only_on_old_kernels),
		cmocka_unit_test(a_driver_that_merges_segments_gets_xdp_only_if_that_is_off),
		cmocka_unit_test(an_unknown_driver_gets_xdp),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
