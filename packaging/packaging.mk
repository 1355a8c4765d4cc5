# SPDX-License-Identifier: MIT
# Manual pages, completion, uninstalling and Debian's packages.

DATADIR ?= $(PREFIX)/share

.PHONY: man install-docs uninstall deb test-deb

man: $(O)/man ## write the manual pages to build/man

$(O)/man: packaging/manual $(wildcard docs/*.md lib/include/sharc/*.h)
	rm -rf $@ && packaging/manual $@ $(VERSION)

install: install-docs

install-docs: $(O)/man
	for section in man1 man3 man4 man7; do \
		install -Dm644 -t '$(DESTDIR)$(DATADIR)/man/'$$section $</$$section/* || exit; done
	install -Dm644 packaging/completion.bash '$(DESTDIR)$(DATADIR)/bash-completion/completions/sharc'

# A staged install says what there is to remove.
uninstall: ## remove what `make install` put under DESTDIR and PREFIX
	rm -rf $(O)/stage && $(MAKE) -s install DESTDIR=$(abspath $(O)/stage)
	find $(O)/stage ! -type d -printf '$(DESTDIR)/%P\0' | xargs -0 rm -f
	rm -rf $(O)/stage
	rm -df '$(DESTDIR)$(INCLUDEDIR)/sharc/uapi' '$(DESTDIR)$(INCLUDEDIR)/sharc' \
		'$(DESTDIR)$(LIBDIR)/sharc'

deb: ## build Debian packages in build/deb
	rm -rf $(O)/deb && mkdir -p $(O)/deb/sharc
	cp -r Kbuild Makefile *.md LICENSE* docs kmod lib packaging tools $(O)/deb/sharc
	cp -r packaging/debian $(O)/deb/sharc
	cd $(O)/deb/sharc && env -u MAKEFLAGS -u O dpkg-buildpackage -b -us -uc

test-deb: deb ## lint the packages, build the module with DKMS, and use both in a guest
	O=$(O) tests/install/packages
