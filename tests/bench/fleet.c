/* Simulated hosts against a real Redis: its load, and how soon the shares are right. The exit
 * status is 1 if a target is missed. */
#include "../unit/fleet_model.h"
#include "policy/value/units.h"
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

struct phase {
	double seconds;	    /* until it converged */
	double peak_shares; /* as a part of the rate */
};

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
static struct phase measure_phase(const char *name, bool steady)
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
	return (struct phase){seconds, model.highest_sum / pool_rate()};
}

static bool judge(bool met, const char *target)
{
	printf("%-8s%s\n", met ? "met" : "MISSED", target);
	return met;
}

static bool measure_convergence(size_t hosts)
{
	AUTO_FREE struct redis *connections = allocate(hosts, sizeof(*connections));

	model.real_time = true;
	model_reset(&model, hosts, RATE_A_HOST * (double)hosts);
	for (size_t i = 0; i < hosts; i++) {
		connections[i].endpoint = &model.endpoint;
		model.hosts[i].redis = &connections[i];
	}
	printf("%zu hosts in real time, each with its own connection\n", hosts);
	printf("%-22s %9s %12s %11s %13s %10s\n", "", "seconds", "renewals/s", "Redis CPU",
	       "peak shares", "passing");
	draw_demands();
	measure_phase("all start together", false);

	struct phase steady = measure_phase("steady", true);

	draw_demands();

	struct phase change = measure_phase("every demand changes", false);

	model_command(&model, "FLUSHALL");

	struct phase loss = measure_phase("Redis loses its keys", false);
	double peak = fmax(steady.peak_shares, fmax(change.peak_shares, loss.peak_shares));
	bool met = judge(change.seconds <= 3, "shares follow demand within 3 s");

	met &= judge(loss.seconds <= 5, "shares recover from the loss within 5 s");
	met &= judge(peak <= 1 + 1e-6, "once all have a lease, shares add up to the rate at most");
	for (size_t i = 0; i < hosts; i++)
		redis_disconnect(&connections[i]);
	return met;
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

/* Returns the microseconds that the script takes for a renewal. */
static double measure_cost(size_t hosts)
{
	model.real_time = false;
	model_reset(&model, hosts, RATE_A_HOST * (double)hosts);
	draw_demands();
	model_run(&model, 3);
	model_command(&model, "CONFIG RESETSTAT");
	model_run(&model, ceil(3000 / (double)hosts));

	double cost = model_info(&model, "cmdstat_evalsha:", "usec_per_call=");

	printf("%6zu %16.0f %14.0f\n", hosts, cost, pool_bytes() / (double)hosts);
	return cost;
}

static bool measure_growth(void)
{
	printf("\nSteady pools, on a simulated clock\n%6s %16s %14s\n", "hosts", "us a renewal",
	       "bytes a host");

	double smallest = measure_cost(10), dearest = 0;

	for (size_t hosts = 100; hosts <= 10000; hosts *= 10)
		dearest = fmax(dearest, measure_cost(hosts));
	return judge(dearest < 2 * smallest, "1000 times the hosts do not double a renewal's cost");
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

	bool met = measure_convergence(fleet_size);

	met &= measure_growth();
	model_stop(&model);
	return met ? EXIT_SUCCESS : EXIT_FAILURE;
}
