#include "http/connections.h"

#include <event2/bufferevent.h>
#include <event2/event.h>
#include <sys/resource.h>
#include <sys/socket.h>

#define CLIENT_TIMEOUT_SECONDS 10
#define LONGEST_HEADERS 8192
#define PAUSE_MICROSECONDS 100000

struct newcomer {
	struct connections *connections;
	struct bufferevent *buffers;
};

/* 0 if it is not a socket. */
static uint64_t cookie_of(int descriptor)
{
	uint64_t cookie = 0;

	getsockopt(descriptor, SOL_SOCKET, SO_COOKIE, &cookie, &(socklen_t){sizeof(cookie)});
	return cookie;
}

/* Leaves descriptors for the connections that are still closing, and for making the page. */
static size_t most_open(void)
{
	struct rlimit descriptors = {0};

	getrlimit(RLIMIT_NOFILE, &descriptors);
	return MAX(MIN(descriptors.rlim_cur / 4, CONNECTIONS_KEPT), 4);
}

/* To libevent this looks as if the client had hung up, so it frees the connection. */
static void close_oldest(struct connections *connections)
{
	const struct connection *oldest =
		&connections->newest[connections->closed++ % CONNECTIONS_KEPT];

	if (oldest->cookie == cookie_of(oldest->descriptor))
		shutdown(oldest->descriptor, SHUT_RDWR);
}

static void take_in(__attribute__((unused)) int fd, __attribute__((unused)) short events,
		    void *argument)
{
	AUTO_FREE struct newcomer *newcomer = argument;
	struct connections *connections = newcomer->connections;

	while (connections->kept - connections->closed >= most_open())
		close_oldest(connections);

	struct connection *place = &connections->newest[connections->kept++ % CONNECTIONS_KEPT];

	place->descriptor = bufferevent_getfd(newcomer->buffers);
	place->cookie = cookie_of(place->descriptor);
	bufferevent_decref(newcomer->buffers);
}

static void resume_accepting(__attribute__((unused)) int fd, __attribute__((unused)) short events,
			     void *listener)
{
	evconnlistener_enable(listener);
}

static void pause_accepting(struct evconnlistener *listener, suseconds_t microseconds)
{
	evconnlistener_disable(listener);
	event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, resume_accepting,
			listener, &(struct timeval){.tv_usec = microseconds});
}

/* Out of descriptors or memory: wait a little, rather than spin. */
static void accept_failed(struct evconnlistener *listener, __attribute__((unused)) void *argument)
{
	pause_accepting(listener, PAUSE_MICROSECONDS);
}

/* The buffers get their socket only after this returns. */
static struct bufferevent *make_buffers(struct event_base *base, void *argument)
{
	struct connections *connections = argument;
	struct bufferevent *buffers = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);

	if (!buffers)
		return NULL;

	struct newcomer *newcomer = allocate(1, sizeof(*newcomer));

	/* Without this bound, all that a client sends would pile up in memory while a reply waits
	 * to be read. */
	bufferevent_setwatermark(buffers, EV_READ, 0, (size_t)2 * LONGEST_HEADERS);
	bufferevent_incref(buffers);
	*newcomer = (struct newcomer){connections, buffers};
	event_base_once(base, -1, EV_TIMEOUT, take_in, newcomer, NULL);
	/* libevent would accept a whole backlog in one go. That uses up the descriptors, and closes
	 * connections before their requests are read. So accepting pauses now and then. */
	if (++connections->accepted % (most_open() / 8 + 1) == 0)
		pause_accepting(connections->listener, 1);
	return buffers;
}

void connections_bound(struct connections *connections, struct evhttp *http,
		       struct evconnlistener *listener)
{
	connections->listener = listener;
	evconnlistener_set_error_cb(listener, accept_failed);
	evhttp_set_timeout(http, CLIENT_TIMEOUT_SECONDS);
	evhttp_set_max_headers_size(http, LONGEST_HEADERS);
	evhttp_set_max_body_size(http, 0);
	evhttp_set_bevcb(http, make_buffers, connections);
}
