# `make install`, `make uninstall` and `make deb`. docs/operating.md describes them.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
DOCDIR ?= $(DATADIR)/doc/lbctl
FAIL2BANDIR ?= $(DATADIR)/doc/lbctl/examples/fail2ban
COMPLETIONDIR ?= $(DATADIR)/bash-completion/completions
CNIDIR ?= $(PREFIX)/lib/cni
UNITDIR ?= $(PREFIX)/lib/systemd/system
UDEVDIR ?= $(PREFIX)/lib/udev/rules.d
SYSUSERSDIR ?= $(PREFIX)/lib/sysusers.d

UNITS := $(notdir $(wildcard packaging/systemd/lbctl*))
EXAMPLES := $(wildcard packaging/example*.conf) \
	$(wildcard packaging/grafana/* packaging/prometheus/*)
MANUAL := $(wildcard docs/*)

.PHONY: man install uninstall deb

man: $(BUILD)/man/lbctl.8 $(BUILD)/man/lbctl-fetch-list.8 $(BUILD)/man/lbctl.conf.5

$(BUILD)/man/%: packaging/man/%.scd
	@mkdir -p $(@D)
	scdoc <$< >$@

install: all man
	install -D $(BUILD)/lbctl '$(DESTDIR)$(BINDIR)/lbctl'
	install packaging/lbctl-fetch-list '$(DESTDIR)$(BINDIR)/'
	install -d '$(DESTDIR)$(CNIDIR)'
	ln -sfr '$(DESTDIR)$(BINDIR)/lbctl' '$(DESTDIR)$(CNIDIR)/lbctl'
	install -Dm644 $(BUILD)/man/lbctl.8 '$(DESTDIR)$(MANDIR)/man8/lbctl.8'
	install -m644 $(BUILD)/man/lbctl-fetch-list.8 '$(DESTDIR)$(MANDIR)/man8/'
	install -Dm644 $(BUILD)/man/lbctl.conf.5 '$(DESTDIR)$(MANDIR)/man5/lbctl.conf.5'
	install -Dm644 packaging/completion.bash '$(DESTDIR)$(COMPLETIONDIR)/lbctl'
	install -Dm644 -t '$(DESTDIR)$(DOCDIR)' $(MANUAL)
	install -Dm644 -t '$(DESTDIR)$(DOCDIR)/examples' $(EXAMPLES)
	install -Dm644 -t '$(DESTDIR)$(FAIL2BANDIR)' packaging/fail2ban/lbctl.conf
	install -Dm644 packaging/systemd/sysusers.conf '$(DESTDIR)$(SYSUSERSDIR)/lbctl.conf'
	install -Dm644 -t '$(DESTDIR)$(UNITDIR)' $(UNITS:%=packaging/systemd/%)
	sed -i 's|/usr/bin/lbctl|$(BINDIR)/lbctl|' $(UNITS:%='$(DESTDIR)$(UNITDIR)/%')
	install -Dm644 -t '$(DESTDIR)$(UDEVDIR)' packaging/udev/90-lbctl.rules
	sed -i 's|"/usr/bin/lbctl |"$(BINDIR)/lbctl |' '$(DESTDIR)$(UDEVDIR)/90-lbctl.rules'
	install -d '$(DESTDIR)$(UNITDIR)/sysinit.target.wants'
	ln -sf ../lbctl-wait.service '$(DESTDIR)$(UNITDIR)/sysinit.target.wants/'
	@chown -Rf --reference=. $(BUILD) || true
# The units need their group. Under another prefix systemd finds neither them nor this file.
ifeq ($(DESTDIR)$(filter-out /usr /usr/local,$(PREFIX)),)
	if command -v systemd-sysusers >/dev/null; then systemd-sysusers lbctl.conf; fi
endif

uninstall:
	rm -f '$(DESTDIR)$(BINDIR)/lbctl' '$(DESTDIR)$(BINDIR)/lbctl-fetch-list' \
		'$(DESTDIR)$(COMPLETIONDIR)/lbctl' \
		'$(DESTDIR)$(MANDIR)/man8/lbctl.8' '$(DESTDIR)$(MANDIR)/man5/lbctl.conf.5' \
		'$(DESTDIR)$(SYSUSERSDIR)/lbctl.conf' $(UNITS:%='$(DESTDIR)$(UNITDIR)/%') \
		$(MANUAL:docs/%='$(DESTDIR)$(DOCDIR)/%') \
		$(patsubst %,'$(DESTDIR)$(DOCDIR)/examples/%',$(notdir $(EXAMPLES)))
	rm -f '$(DESTDIR)$(MANDIR)/man8/lbctl-fetch-list.8'
	rm -f '$(DESTDIR)$(FAIL2BANDIR)/lbctl.conf' '$(DESTDIR)$(CNIDIR)/lbctl' \
		'$(DESTDIR)$(UDEVDIR)/90-lbctl.rules'
	rm -f '$(DESTDIR)$(UNITDIR)/sysinit.target.wants/lbctl-wait.service'
	rm -df '$(DESTDIR)$(DOCDIR)/examples/fail2ban' '$(DESTDIR)$(DOCDIR)/examples' '$(DESTDIR)$(DOCDIR)'

# dpkg wants debian/ at the top of a tree, and writes beside that tree, so it gets a copy.
deb:
	rm -rf $(BUILD)/deb
	mkdir -p $(BUILD)/deb/lbctl
	cp -R Makefile bpf docs include packaging packaging/debian user $(BUILD)/deb/lbctl
	cd $(BUILD)/deb/lbctl && MAKEFLAGS= dpkg-buildpackage --build=binary --no-sign \
		--ignore-builtin-builddeps
	rm -rf $(BUILD)/deb/lbctl
	@ls $(BUILD)/deb/lbctl_$(VERSION)_*.deb
