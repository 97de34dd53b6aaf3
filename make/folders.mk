# Where the targets install, build and download.

REFERENCES := $$( $${
# The variable named $(1). A dollar sign in it is text, unless it has a reference such as $(HOME).
as_typed = $(if $(strip $(foreach start,$(REFERENCES),$(findstring $(start),$(value $(1))))),$($(1)),$(value $(1)))
# Not every shell expands the tilde in PREFIX=~/.local.
with_home = $(if $(filter ~/%,$(firstword $(1))),$(subst ^~/,$(value HOME)/,^$(1)),$(1))
# Make's own `abspath` would split the path at each space.
absolute = $(if $(filter /%,$(firstword $(1))),$(1),$(CURDIR)/$(1))

PREFIX ?= /usr/local
DEFAULT_CACHE := $(or $(value XDG_CACHE_HOME),$(value HOME)/.cache)/tensorx
override TENSORX_CACHE := $(call absolute,$(call with_home,$(or $(call as_typed,TENSORX_CACHE),$(DEFAULT_CACHE))))
TARGET := $(call absolute,$(or $(value CARGO_TARGET_DIR),target))
# The install that the tests, examples and benchmarks use.
STAGE := $(TARGET)/stage

# The other targets write these folders into shell commands, between double quotes.
ifneq ($(filter-out help generate install uninstall,$(MAKECMDGOALS)),)
$(foreach sign,$$ " `,$(if $(findstring $(sign),$(CURDIR)$(TENSORX_CACHE)$(TARGET)), \
	$(error the paths of the checkout, TENSORX_CACHE and CARGO_TARGET_DIR may not contain $(sign); use other folders)))
endif
