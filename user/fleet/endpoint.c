#include "fleet/endpoint.h"

#include "policy/value/units.h"
#include "util/error.h"

#include <event2/http.h>
#include <string.h>
#include <sys/un.h>

#define DEFAULT_PORT 6379
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define PASSWORD_REMEDY "use --password-file or " ENDPOINT_PASSWORD_VARIABLE

static void free_uri(struct evhttp_uri **uri)
{
	if (*uri)
		evhttp_uri_free(*uri);
}

static int refuse_form(void)
{
	return refuse("--redis: expected redis://[USER@]HOST[:PORT][/DATABASE] or "
		      "unix://[USER@]/PATH; for a password, " PASSWORD_REMEDY);
}

static int decode(const char *what, const char *encoded, char *text, size_t size)
{
	size_t length = 0;
	AUTO_FREE char *decoded = evhttp_uridecode(encoded, 0, &length);

	if (!decoded || strlen(decoded) != length)
		return refuse_form();
	if (length >= size)
		return refuse("--redis: the %s is longer than %zu bytes", what, size - 1);
	memcpy(text, decoded, length + 1);
	return 0;
}

static int parse_socket(const struct evhttp_uri *uri, struct endpoint *endpoint)
{
	const char *host = evhttp_uri_get_host(uri);
	const char *path = evhttp_uri_get_path(uri);

	if ((host && *host) || evhttp_uri_get_port(uri) >= 0 || *path != '/')
		return refuse_form();
	TRY(decode("path", path, endpoint->address, sizeof((struct sockaddr_un){0}.sun_path)));
	snprintf(endpoint->label, sizeof(endpoint->label), "%s", endpoint->address);
	return 0;
}

static int parse_host(const struct evhttp_uri *uri, struct endpoint *endpoint)
{
	const char *host = evhttp_uri_get_host(uri);
	const char *path = evhttp_uri_get_path(uri);
	int port = evhttp_uri_get_port(uri);
	uint64_t database = 0;

	if (!host || !*host || port == 0)
		return refuse_form();
	if (*path && path[1] && count_parse("", path + 1, 0, UINT16_MAX, &database) < 0)
		return refuse_form();

	size_t brackets = *host == '[';
	AUTO_FREE char *bare = allocated(strndup(host + brackets, strlen(host) - 2 * brackets));

	TRY(decode("host", bare, endpoint->address, sizeof(endpoint->address)));
	endpoint->port = port < 0 ? DEFAULT_PORT : port;
	endpoint->database = (uint32_t)database;
	snprintf(endpoint->label, sizeof(endpoint->label), "%s:%d", host, endpoint->port);
	return 0;
}

int endpoint_parse(const char *url, struct endpoint *endpoint)
{
	CLEANUP(free_uri)
	struct evhttp_uri *uri = evhttp_uri_parse_with_flags(url, EVHTTP_URI_NONCONFORMANT);

	*endpoint = (struct endpoint){0};
	if (!uri || !evhttp_uri_get_scheme(uri) || evhttp_uri_get_query(uri) ||
	    evhttp_uri_get_fragment(uri))
		return refuse_form();

	const char *scheme = evhttp_uri_get_scheme(uri);
	const char *user = evhttp_uri_get_userinfo(uri);

	if (strcasecmp(scheme, "rediss") == 0)
		return refuse(
			"--redis: sync does not speak TLS; run a local tunnel such as stunnel, "
			"and give its address");
	if (user && strchr(user, ':'))
		return refuse(
			"--redis: any user can read a password in a command line; " PASSWORD_REMEDY);
	if (user)
		TRY(decode("user", user, endpoint->user, sizeof(endpoint->user)));
	if (strcasecmp(scheme, "unix") == 0)
		return parse_socket(uri, endpoint);
	return strcasecmp(scheme, "redis") == 0 ? parse_host(uri, endpoint) : refuse_form();
}

static int set_password(struct endpoint *endpoint, const char *origin, const char *text,
			size_t length)
{
	if (length >= sizeof(endpoint->password))
		return refuse("the password in %s is longer than %zu bytes", origin,
			      sizeof(endpoint->password) - 1);
	snprintf(endpoint->password, sizeof(endpoint->password), "%.*s", (int)length, text);
	return 0;
}

static int read_password_file(struct endpoint *endpoint, const char *path)
{
	FILE *file = fopen(path, "re");
	char line[2 * ENDPOINT_PASSWORD_SIZE] = "";
	int status = 0;

	if (!file || (!fgets(line, sizeof(line), file) && ferror(file)))
		status = refuse("--password-file: cannot read %s: %m", path);
	if (file)
		fclose(file);
	TRY(status);

	size_t mark = strlen(BYTE_ORDER_MARK);
	const char *text = strncmp(line, BYTE_ORDER_MARK, mark) == 0 ? line + mark : line;
	size_t length = strcspn(text, "\r\n");

	if (length == 0)
		return refuse("--password-file: %s has no password on its first line", path);
	return set_password(endpoint, path, text, length);
}

int endpoint_read_password(struct endpoint *endpoint, const char *path)
{
	const char *inherited = getenv(ENDPOINT_PASSWORD_VARIABLE);

	if (path)
		return read_password_file(endpoint, path);
	if (inherited)
		TRY(set_password(endpoint, ENDPOINT_PASSWORD_VARIABLE, inherited,
				 strlen(inherited)));
	if (*endpoint->user && !*endpoint->password)
		return refuse("--redis names a user, who needs a password; " PASSWORD_REMEDY);
	return 0;
}
