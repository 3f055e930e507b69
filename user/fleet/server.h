/* Where Redis is, and how to log in to it. */
#pragma once

#include "util/base.h"

#define SERVER_PASSWORD_VARIABLE "LBCTL_REDIS_PASSWORD"
#define SERVER_PASSWORD_SIZE 1025

struct server {
	char address[256]; /* a host, or the path of a unix socket */
	int port;	   /* 0 for a unix socket */
	uint32_t database;
	char user[256];
	char password[SERVER_PASSWORD_SIZE];
	char label[272]; /* for messages */
};

/* No message repeats the URL, in case there is a password in it. */
int server_parse(const char *url, struct server *server);

/* From the first line of `path` or, if that is NULL, from the environment, if it is there. */
int server_read_password(struct server *server, const char *path);
