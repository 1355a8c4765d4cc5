# SPDX-License-Identifier: GPL-2.0 OR MIT

obj-m := sharc.o

sharc-y := $(addprefix kmod/,account.o address.o life.o main.o memory.o process.o read.o \
	registry.o session.o tables.o)
sharc-y += $(addprefix kmod/core/,binding.o check.o class.o client.o command.o count.o \
	damage.o due.o dump.o dying.o fork.o grant.o guard.o heap.o ledger.o line.o log.o map.o \
	name.o object.o page.o reap.o recount.o ring.o scan.o settle.o space.o span.o stats.o \
	table.o teardown.o text.o trim.o vec.o watch.o weak.o window.o)

# For the tracepoints.
ccflags-y := -I$(src)/kmod
