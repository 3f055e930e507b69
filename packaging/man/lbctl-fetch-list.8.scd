lbctl-fetch-list(8)

# NAME

lbctl-fetch-list - download a list of addresses and load it into lbctl

# SYNOPSIS

*lbctl-fetch-list* _NAME_ _URL_... [-- _OPTION_...]

# DESCRIPTION

Downloads each _URL_ with *curl*(1). If all of them arrive whole, it loads them as
one list with *lbctl set-list* _NAME_, to which it passes the options. Otherwise the
list stays as it is. The timer *lbctl-list@*_NAME_ runs it every 12 hours.

# EXIT STATUS

0 if the list was loaded, 1 if a download or lbctl failed, and 2 if the list or the
arguments were refused.

# SEE ALSO

*lbctl*(8)
