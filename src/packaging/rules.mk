# Installing, and making packages.

.PHONY: install uninstall dist deb

MAN_PAGES := $(wildcard man/*.[1-8])
man_path = $(DESTDIR)$(MANDIR)/man$(subst .,,$(suffix $(1)))/$(notdir $(1))

BASH_COMPLETION = $(DESTDIR)$(DATADIR)/bash-completion/completions/ckptcheck
ZSH_COMPLETION = $(DESTDIR)$(DATADIR)/zsh/site-functions/_ckptcheck
FISH_COMPLETION = $(DESTDIR)$(DATADIR)/fish/vendor_completions.d/ckptcheck.fish

install: all
	install -D -m 755 $(BUILD)/ckptcheck "$(DESTDIR)$(BINDIR)/ckptcheck"
	install -D -m 644 include/ckptcheck.h "$(DESTDIR)$(INCLUDEDIR)/ckptcheck.h"
	install -D -m 644 -t "$(DESTDIR)$(LIBDIR)" $(BUILD)/libckptcheck.a $(BUILD)/$(SHARED)
	ln -sf $(SHARED) "$(DESTDIR)$(LIBDIR)/$(SONAME)"
	ln -sf $(SONAME) "$(DESTDIR)$(LIBDIR)/libckptcheck.so"
	sed -e 's|@LIBDIR@|$(LIBDIR)|' -e 's|@INCLUDEDIR@|$(INCLUDEDIR)|' -e 's|@VERSION@|$(VERSION)|' \
		-e "s|@LIBS@|$(LINKED)|" \
		src/packaging/ckptcheck.pc.in >$(BUILD)/ckptcheck.pc
	install -D -m 644 $(BUILD)/ckptcheck.pc "$(DESTDIR)$(LIBDIR)/pkgconfig/ckptcheck.pc"
	$(foreach page,$(MAN_PAGES),install -D -m 644 $(page) "$(call man_path,$(page))" &&) true
	install -D -m 644 src/cli/completion/ckptcheck.bash "$(BASH_COMPLETION)"
	install -D -m 644 src/cli/completion/_ckptcheck "$(ZSH_COMPLETION)"
	install -D -m 644 src/cli/completion/ckptcheck.fish "$(FISH_COMPLETION)"
	@if [ -z "$(DESTDIR)" ] && [ "$$(id -u)" = 0 ]; then PATH="$$PATH:/sbin" ldconfig || true; fi

uninstall:
	rm -f "$(DESTDIR)$(BINDIR)/ckptcheck" "$(DESTDIR)$(INCLUDEDIR)/ckptcheck.h" \
		"$(BASH_COMPLETION)" "$(ZSH_COMPLETION)" "$(FISH_COMPLETION)" \
		$(foreach name,libckptcheck.a libckptcheck.so $(SONAME) $(SHARED) pkgconfig/ckptcheck.pc, \
			"$(DESTDIR)$(LIBDIR)/$(name)") \
		$(foreach page,$(MAN_PAGES),"$(call man_path,$(page))")

TOP_LEVEL := .ci .clang-format .clang-tidy .gitattributes .gitignore .pre-commit-hooks.yaml \
	CHANGELOG.md CONTRIBUTING.md \
	Makefile README.md formats include man pyproject.toml src tests

dist:
	@mkdir -p $(BUILD)
	tar -czf $(BUILD)/ckptcheck-$(VERSION).tar.gz --sort=name --owner=0 --group=0 --numeric-owner \
		--transform 's|^|ckptcheck-$(VERSION)/|S' --exclude='__pycache__' $(TOP_LEVEL)

deb:
	@rm -rf $(BUILD)/stage
	@umask 022 && $(MAKE) -s -j$(JOBS) install DESTDIR=$(abspath $(BUILD))/stage PREFIX=/usr \
		LIBDIR=/usr/lib/$$(dpkg-architecture -qDEB_HOST_MULTIARCH) \
		ZSH_COMPLETION=$(abspath $(BUILD))/stage/usr/share/zsh/vendor-completions/_ckptcheck
	src/packaging/deb.sh $(BUILD)/stage $(VERSION) $(BUILD)
