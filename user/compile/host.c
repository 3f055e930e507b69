#include "compile/host.h"

void host_fetch_page(struct host *host, uint32_t key)
{
	union lb_page page;

	if (page_store_read(*host->live_pages, key, &page) <= 0 ||
	    page_store_write(host->pages, key, &page) < 0)
		host->lost_a_page = true;
}
