/* Simulated hosts against a real Redis: its load, and how soon the shares are right. */
#include "../unit/fleet_model.h"
#include "policy/units.h"
#include "util/error.h"

#include <err.h>
#include <math.h>
#include <sys/resource.h>

#define DEFAULT_HOSTS 1000
#define MOST_HOSTS 9000
#define RATE_A_HOST 1000.0
#define TICK_SECONDS (1.0 / DEMAND_STEPS)
#define STEADY_SECONDS 5
#define PATIENCE_SECONDS 10

static struct model model;

static double pool_rate(void)
{
	return RATE_A_HOST * (double)model.count;
}

/* A fifth are idle; the others want from a tenth of an equal share to thirty times it. */
static void draw_demands(void)
{
	for (size_t i = 0; i < model.count; i++)
		model.hosts[i].demand =
			drand48() < 0.2 ? 0 : RATE_A_HOST * 0.1 * pow(300, drand48());
}

/* The total is within 5% of the rate, and every host within 10% of its exact fair rate. */
static bool has_converged(void)
{
	AUTO_FREE double *fair = allocate(model.count, sizeof(*fair));

	model_fair_rates(&model, pool_rate(), fair);
	for (size_t i = 0; i < model.count; i++)
		if (fabs(model_passing(&model, i) - fair[i]) > fair[i] / 10)
			return false;
	return fabs(model_all_passing(&model) / pool_rate() - 1) <= 0.05;
}

static double redis_cpu_seconds(void)
{
	return model_info(&model, "# CPU", "used_cpu_sys:") +
	       model_info(&model, "# CPU", "used_cpu_user:");
}

/* The time is that after which it stayed converged; the load is over the same time. */
static void measure_phase(const char *name, bool steady)
{
	uint64_t start = model.now;
	double cpu_at_start = redis_cpu_seconds(), seconds = 0, cpu = 0, renewals = 0, elapsed = 0;
	bool converged = false;

	model.renewals = 0;
	model.highest_sum = 0;
	while (elapsed < STEADY_SECONDS || !converged) {
		if (elapsed > PATIENCE_SECONDS)
			errx(EXIT_FAILURE, "%s: the shares did not converge", name);
		model_run(&model, TICK_SECONDS);
		elapsed = (double)(model.now - start) / NS_PER_SECOND;
		if (!converged || steady) {
			seconds = elapsed;
			cpu = redis_cpu_seconds() - cpu_at_start;
			renewals = (double)model.renewals;
		}
		converged = has_converged();
	}
	printf("%-22s %9.2f %12.0f %10.1f%% %12.1f%% %9.1f%%\n", name, steady ? 0 : seconds,
	       renewals / seconds, 100 * cpu / seconds, 100 * model.highest_sum / pool_rate(),
	       100 * model_all_passing(&model) / pool_rate());
}

static void measure_convergence(size_t hosts)
{
	AUTO_FREE struct redis *connections = allocate(hosts, sizeof(*connections));

	model.real_time = true;
	model_reset(&model, hosts, RATE_A_HOST * (double)hosts);
	for (size_t i = 0; i < hosts; i++) {
		connections[i].server = &model.server;
		model.hosts[i].redis = &connections[i];
	}
	printf("%zu hosts in real time, each with its own connection\n", hosts);
	printf("%-22s %9s %12s %11s %13s %10s\n", "", "seconds", "renewals/s", "Redis CPU",
	       "peak shares", "passing");
	draw_demands();
	measure_phase("all start together", false);
	measure_phase("steady", true);
	draw_demands();
	measure_phase("every demand changes", false);
	model_command(&model, "FLUSHALL");
	measure_phase("Redis loses its keys", false);
	for (size_t i = 0; i < hosts; i++)
		redis_disconnect(&connections[i]);
}

static double pool_bytes(void)
{
	const char *const keys[] = {MODEL_KEY("state"), MODEL_KEY("hosts"), MODEL_KEY("wants"),
				    MODEL_KEY("due"), MODEL_KEY("rates")};
	double bytes = 0;

	for (size_t i = 0; i < COUNT_OF(keys); i++)
		bytes += (double)model_command(&model, "MEMORY USAGE %s SAMPLES 0", keys[i])
				 ->integer;
	return bytes;
}

static void measure_cost(size_t hosts)
{
	model.real_time = false;
	model_reset(&model, hosts, RATE_A_HOST * (double)hosts);
	draw_demands();
	model_run(&model, 3);
	model_command(&model, "CONFIG RESETSTAT");
	model_run(&model, ceil(3000 / (double)hosts));
	printf("%6zu %16.0f %14.0f\n", hosts,
	       model_info(&model, "cmdstat_evalsha:", "usec_per_call="),
	       pool_bytes() / (double)hosts);
}

int main(int argc, char **argv)
{
	uint64_t fleet_size = DEFAULT_HOSTS;
	struct rlimit files;

	if (argc > 1 &&
	    count_parse("the number of hosts", argv[1], 10, MOST_HOSTS, &fleet_size) < 0)
		errx(EXIT_FAILURE, "%s", error_message());
	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
	srand48(1);
	model_start(&model);
	measure_convergence(fleet_size);
	printf("\nSteady pools, on a simulated clock\n%6s %16s %14s\n", "hosts", "us a renewal",
	       "bytes a host");
	for (size_t hosts = 10; hosts <= 10000; hosts *= 10)
		measure_cost(hosts);
	model_stop(&model);
	return 0;
}
