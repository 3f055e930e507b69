#include "http/server.h"

#include "http/connections.h"
#include "policy/value/units.h"
#include "report/stats/prometheus.h"
#include "util/error.h"
#include "util/text.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <netdb.h>
#include <signal.h>
#include <string.h>

struct page {
	page_writer *write;
	const void *context;

	struct evbuffer *text; /* replies refer to it, so slow readers hold no copies */
	bool failed;
	uint64_t rested_at; /* when the bucket of the work so far runs empty */
};

/* Making pages is limited by a leaky bucket of its own: to a quarter of the server's time, with a
 * burst of a quarter of a second. While that is full, clients get the last page again. */
#define REST_PER_WORK 4
#define WORK_BURST (250 * NS_PER_MS)

static void page_free(struct page *page)
{
	if (page->text)
		evbuffer_free(TAKE(page->text));
}

static void page_refresh(struct page *page)
{
	uint64_t start = clock_ns(CLOCK_MONOTONIC);
	uint64_t cpu_at_start = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	AUTO_FREE char *text = NULL;
	size_t size;

	if (page->rested_at > start + REST_PER_WORK * WORK_BURST)
		return;

	FILE *out = allocated(open_memstream(&text, &size));

	page->failed = page->write(page->context, out) < 0;
	if (page->failed) {
		AUTO_FREE char *message = text_harmless(error_message());

		fprintf(out, "%s\n", message);
	}
	fclose(out);
	page_free(page);
	page->text = allocated(evbuffer_new());
	evbuffer_add(page->text, text, size);
	/* Time spent waiting for a CPU must not drain the bucket, or a busy host would make a page
	 * for every request. */
	page->rested_at = MAX(page->rested_at, start) + (clock_ns(CLOCK_MONOTONIC) - start) +
			  (REST_PER_WORK - 1) * (clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_at_start);
}

#define LOOPBACK "127.0.0.1"

struct server {
	struct page page;
	struct addrinfo *address;
	struct event_base *base;
	struct evhttp *http;
	struct event *signals[2];
	struct connections connections;
};

static void server_free(struct server *server)
{
	for (size_t i = 0; i < COUNT_OF(server->signals) && server->signals[i]; i++)
		event_free(server->signals[i]);
	if (server->http)
		evhttp_free(server->http);
	if (server->base)
		event_base_free(server->base);
	page_free(&server->page);
	if (server->address)
		freeaddrinfo(server->address);
}

static int resolve(const char *text, struct addrinfo **address)
{
	const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
	const char *colon = strrchr(text, ':');
	size_t length = colon ? (size_t)(colon - text) : 0;
	size_t brackets = length > 2 && text[0] == '[' && text[length - 1] == ']';
	AUTO_FREE char *host = strndup(text + brackets, length - 2 * brackets);
	uint64_t port;

	if ((!brackets && strpbrk(host, ":[]")) ||
	    count_parse("--listen", colon ? colon + 1 : text, 0, UINT16_MAX, &port) < 0)
		return refuse(
			"--listen '%.80s' is not PORT, ADDR:PORT or [ADDR]:PORT with a port up to 65535",
			text);

	int code = getaddrinfo(*host ? host : LOOPBACK, phrase_of("%ju", (uintmax_t)port).text,
			       &hints, address);

	return code ? refuse("--listen '%.80s': %s; give an address of this host", text,
			     gai_strerror(code))
		    : 0;
}

static bool wants_body(const struct evhttp_request *request)
{
	return evhttp_request_get_command(request) != EVHTTP_REQ_HEAD;
}

static void reply(struct evhttp_request *request, int code)
{
	evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
			  code == HTTP_OK ? PROMETHEUS_CONTENT_TYPE : "text/plain");
	evhttp_send_reply(request, code, NULL, NULL);
}

static void serve_page(struct evhttp_request *request, void *argument)
{
	struct page *page = argument;

	page_refresh(page);
	if (wants_body(request))
		evbuffer_add_buffer_reference(evhttp_request_get_output_buffer(request),
					      page->text);
	reply(request, page->failed ? HTTP_SERVUNAVAIL : HTTP_OK);
}

static void serve_other(struct evhttp_request *request, __attribute__((unused)) void *argument)
{
	if (wants_body(request))
		evbuffer_add_printf(evhttp_request_get_output_buffer(request),
				    "lbctl serves /metrics\n");
	reply(request, HTTP_NOTFOUND);
}

static void stop(__attribute__((unused)) int number, __attribute__((unused)) short events,
		 void *base)
{
	event_base_loopbreak(base);
}

static void print_url(struct evconnlistener *listener, struct addrinfo *address)
{
	char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";

	getsockname(evconnlistener_get_fd(listener), address->ai_addr, &address->ai_addrlen);
	getnameinfo(address->ai_addr, address->ai_addrlen, host, sizeof(host), port, sizeof(port),
		    NI_NUMERICHOST | NI_NUMERICSERV);
	printf(address->ai_family == AF_INET6 ? "serving http://[%s]:%s/metrics\n"
					      : "serving http://%s:%s/metrics\n",
	       host, port);
	fflush(stdout);
}

static int start_listening(struct server *server, const char *text)
{
	struct evconnlistener *listener = evconnlistener_new_bind(
		server->base, NULL, NULL, LEV_OPT_REUSEABLE | LEV_OPT_CLOSE_ON_FREE, SOMAXCONN,
		server->address->ai_addr, (int)server->address->ai_addrlen);

	if (!listener)
		return fail("cannot listen on '%.80s': %m; choose another address or port", text);
	connections_bound(&server->connections, server->http, listener);
	evhttp_bind_listener(server->http, listener);
	print_url(listener, server->address);
	return 0;
}

static int set_up(struct server *server)
{
	static const int signals[COUNT_OF(server->signals)] = {SIGINT, SIGTERM};

	server->base = event_base_new();
	server->http = server->base ? evhttp_new(server->base) : NULL;
	if (!server->http)
		return fail("cannot start the HTTP server: %m");
	evhttp_set_allowed_methods(server->http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
	evhttp_set_cb(server->http, "/metrics", serve_page, &server->page);
	evhttp_set_gencb(server->http, serve_other, NULL);
	for (size_t i = 0; i < COUNT_OF(signals); i++) {
		server->signals[i] = evsignal_new(server->base, signals[i], stop, server->base);
		evsignal_add(server->signals[i], NULL);
	}
	signal(SIGPIPE, SIG_IGN);
	return 0;
}

int server_run(const char *address, page_writer *write, const void *context)
{
	CLEANUP(server_free) struct server server = {.page = {.write = write, .context = context}};

	TRY(resolve(address, &server.address));
	TRY(set_up(&server));
	TRY(start_listening(&server, address));
	return event_base_dispatch(server.base) < 0 ? fail("the HTTP server failed: %m") : 0;
}
