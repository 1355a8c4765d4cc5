// SPDX-License-Identifier: MIT
/*
 * A heap whose references the child of a fork could not get.  A fork handler cannot make
 * fork() fail, and the child may only mean to exec, so it goes on.  The heap's addresses
 * stay reserved, and the first access to one is reported as misuse, with the cause.
 */
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "heap/forfeit.h"
#include "object/mapping.h"
#include "object/misuse.h"

/* Never freed, because the handler takes no lock. */
static struct forfeit {
	struct forfeit *next;
	char *base;
	u64 size; /* 0 once the heap is closed */
	char cause[SHARC_NAME_SIZE + 192];
} * forfeits;

static struct sigaction displaced;

static void on_fault(int signal, siginfo_t *info, void *context)
{
	bool sent = info->si_code <= 0;

	for (struct forfeit *each = forfeits; each && !sent; each = each->next) {
		if ((uintptr_t)info->si_addr - (uintptr_t)each->base < load(&each->size)) {
			sharc__misuse("use", info->si_addr, each->cause);
			abort();
		}
	}
	if (displaced.sa_handler == SIG_IGN && sent)
		return;
	if (displaced.sa_handler == SIG_DFL || displaced.sa_handler == SIG_IGN) {
		/* A fault happens again by itself. */
		sigaction(signal, &displaced, NULL);
		if (sent)
			raise(signal);
	} else if (displaced.sa_flags & SA_SIGINFO) {
		displaced.sa_sigaction(signal, info, context);
	} else {
		displaced.sa_handler(signal);
	}
}

static void catch_faults(void)
{
	struct sigaction ours;

	sigaction(SIGSEGV, NULL, &displaced);
	ours = displaced;
	ours.sa_flags |= SA_SIGINFO;
	ours.sa_sigaction = on_fault;
	sigaction(SIGSEGV, &ours, NULL);
}

void sharc__forfeit(sharc_heap *heap, int error)
{
	struct forfeit *forfeit = malloc(sizeof(*forfeit));

	sharc__mappings_close(heap);
	if (!forfeit || mmap(heap->base, heap->size, PROT_NONE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1,
			     0) == MAP_FAILED) {
		free(forfeit);
		return;
	}
	*forfeit = (struct forfeit){ .next = forfeits, .base = heap->base, .size = heap->size };
	snprintf(forfeit->cause, sizeof(forfeit->cause), FORFEIT_FORMAT, heap->link.config.name,
		 sharc__link_cause(error));
	if (!forfeits)
		catch_faults();
	forfeits = heap->forfeit = forfeit;
}

void sharc__end_forfeit(sharc_heap *heap)
{
	if (!heap->forfeit)
		return;
	store(&heap->forfeit->size, 0);
	munmap(heap->base, heap->size);
}
