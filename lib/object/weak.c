// SPDX-License-Identifier: MIT
/*
 * Weak fields and variables.
 *
 * A thread writes a weak field itself and posts the change to its ring, from
 * which the host keeps the weak tables.
 *
 * The host cannot reach a variable in a process's own memory, so a variable
 * holds a reference to a proxy: an object with one weak field, which is set once.
 *
 * A load can be held up while a target or a proxy is freed and its block comes back in
 * the same role, so equal bits prove nothing.  Two kinds of 64-bit counter do: the host
 * raises one before it frees a target, and a store raises one before it frees a proxy.
 */
#include "base/hash.h"
#include "object/field.h"
#include "object/marked.h"
#include "object/misuse.h"
#include "object/ring.h"
#include "object/weak.h"

#define VARIABLE_STRIPES 64
#define ISA_WEAK (SHARC_ISA_WEAKLY_REFERENCED | SHARC_ISA_SHARED)

static const struct sharc_class_desc proxy_desc = {
	.name = "sharc.weak_variable",
	.size = sizeof(sharc_weak),
	.weak = (const size_t[]){ 0 },
	.n_weak = 1,
	.flags = CLASS_INTERNAL,
};

static struct {
	_Alignas(64) uint64_t count;
} replacements[VARIABLE_STRIPES];

static uint64_t *replacements_of(const sharc_weak *variable)
{
	return &replacements[hash_mix((uintptr_t)variable) % VARIABLE_STRIPES].count;
}

static const __u64 *clearings_of(const sharc_heap *heap, u64 target)
{
	const struct sharc_stripe *stripes = (const void *)(heap->tables + SHARC_TABLES_STRIPES);

	return &stripes[sharc_stripe_index(target, heap->link.config.stripes)].clearings;
}

/* Inside the gate.  False if the object is not live. */
static bool mark_referenced(void *object)
{
	u64 isa = load(isa_of(object));

	while (sharc_isa_live(isa))
		if ((isa & ISA_WEAK) == ISA_WEAK || cas(isa_of(object), &isa, isa | ISA_WEAK))
			return true;
	return false;
}

int sharc__weak_set(struct seat *seat, uint64_t *field, u64 bits)
{
	u64 target = sharc_target(bits);
	uint64_t old;
	bool stored;

	do {
		int error = ring_reserve(seat);

		if (unlikely(error))
			return error;
		old = load(field);
		stored = false;
		if (!gate_enter_both(seat, target, sharc_target(old))) {
			sharc__gate_wait(seat);
			continue;
		}
		if (target && !mark_referenced(seat->base + target)) {
			gate_leave_both(seat);
			return -ESTALE;
		}
		if (target || sharc_target(old))
			ring_begin(seat, (char *)field - seat->base, sharc_target(old), target);
		stored = cas(field, &(uint64_t){ old }, bits);
		if (target || sharc_target(old))
			ring_commit(seat);
		gate_leave_both(seat);
	} while (unlikely(!stored));
	return 0;
}

static int store_field(sharc_heap *heap, sharc_weak *weak, void *value)
{
	struct seat *seat = seat_in(heap);
	uint64_t bits;
	int error;

	if (!seat || sharc__encode(heap, value, &bits))
		return -errno;
	/* With no host, nothing would clear the field. */
	error = sharc_target(bits) ? -load(&heap->link.broken) : 0;
	error = error ?: sharc__weak_set(seat, &weak->bits, bits);
	if (error && error != -ESTALE)
		sharc__link_fail(&heap->link, error, "register a weak reference");
	return error;
}

static sharc_weak *proxy_of(u64 bits)
{
	return bits & SHARC_TAGGED ? NULL : (sharc_weak *)(uintptr_t)bits;
}

static int store_variable(sharc_weak *weak, void *value)
{
	sharc_heap *heap = heap_of(value);
	u64 bits = (uintptr_t)value;
	sharc_weak *proxy;

	if (heap) {
		const sharc_class *cls = sharc__builtin(heap, BUILTIN_PROXY, &proxy_desc);
		int error;

		proxy = cls ? sharc_new(cls) : NULL;
		error = proxy ? store_field(heap, proxy, value) : -errno;
		if (error) {
			sharc_release(proxy);
			return error;
		}
		bits = (uintptr_t)proxy;
	} else if (value && !sharc__is_tagged(value)) {
		return sharc__fail(EXDEV, "%p is in no open heap", value);
	}
	proxy = proxy_of(__atomic_exchange_n(&weak->bits, bits, __ATOMIC_SEQ_CST));
	if (heap_of(proxy)) {
		__atomic_add_fetch(replacements_of(weak), 1, __ATOMIC_SEQ_CST);
		sharc_release(proxy);
	}
	return 0;
}

/* Gives -ESTALE, unreported, for an object that cannot be weakly referenced. */
static int store_weak(sharc_weak *weak, void *value)
{
	const sharc_heap *home = heap_of(value);
	sharc_heap *heap = heap_of(weak);

	if (home) {
		const struct sharc_hooks *hooks = hooks_of(home, value);

		if (!is_block(home, value) ||
		    (hooks && hooks->allows_weak && !hooks->allows_weak(value)))
			return -ESTALE;
	}
	return heap ? store_field(heap, weak, value) : store_variable(weak, value);
}

static int check_and_store(sharc_weak *weak, void *value, bool or_null)
{
	int error;
	u64 isa;

	if (!weak)
		return sharc__fail(EFAULT, "the weak variable is NULL");
	if (heap_of(weak) && !sharc__field_heap(weak, SHARC_FIELD_WEAK))
		return -errno;
	error = store_weak(weak, value);
	if (likely(error != -ESTALE))
		return error;
	isa = checked_isa(heap_of(value), value);
	if (!sharc_isa_valid(isa) || isa & SHARC_ISA_ZOMBIE)
		return sharc__dead("weak store", value);
	if (or_null)
		return store_weak(weak, NULL);
	if (sharc_isa_dying(isa))
		return sharc__dead("weak store", value);
	return sharc__misuse("weak store", value, "its class does not allow weak references");
}

int sharc_weak_store(sharc_weak *weak, void *value)
{
	return check_and_store(weak, value, false);
}

int sharc_weak_store_or_null(sharc_weak *weak, void *value)
{
	return check_and_store(weak, value, true);
}

void sharc__weak_move_variable(sharc_weak *to, sharc_weak *from)
{
	to->bits = __atomic_exchange_n(&from->bits, 0, __ATOMIC_SEQ_CST);
	__atomic_add_fetch(replacements_of(from), 1, __ATOMIC_SEQ_CST);
}

static void *ask_hook(const sharc_heap *heap, void *object)
{
	const struct sharc_hooks *hooks = hooks_of(heap, object);

	if (!hooks || !hooks->retain_weak || hooks->retain_weak(object))
		return object;
	sharc_default_release(object);
	return NULL;
}

/* The inline path for a spare, since it knows nothing of proxies. */
static bool variable_is_held(const sharc_heap *heap, u64 bits)
{
	return sharc_target(bits) &&
	       sharc_fast_take_spare(sharc_fast_self(), (uintptr_t)heap->base + bits);
}

/*
 * Whether the target that a load has found not to be live is the one that @field names.
 * While the counter stands still, a block that a weak field names is not freed.
 */
static bool names_the_dying(sharc_heap *heap, const uint64_t *field, u64 bits)
{
	const __u64 *clearings = clearings_of(heap, sharc_target(bits));
	struct seat *seat = must_seat_in(heap);
	u64 before = load(clearings), isa = 0;
	bool named;

	gate_pass(seat, sharc_target(bits));
	named = load_proxy(field) == bits;
	if (named)
		isa = checked_isa(heap, heap->base + sharc_target(bits));
	gate_leave(seat);
	return named && !(sharc_isa_live(isa) && isa & SHARC_ISA_SHARED) &&
	       load_proxy(field) == bits && load(clearings) == before;
}

void *sharc_slow_weak_load(const sharc_weak *weak, void *stray)
{
	const uint64_t *word = &weak->bits;

	if (!stray && load_marked(word, &stray))
		return stray;
	if (unlikely(stray))
		sharc_default_release(stray);
	for (;;) {
		sharc_heap *heap = heap_of(weak);
		const uint64_t *guard = heap ? word : replacements_of(weak), *field = word;
		u64 guarded = load(guard), own = heap ? guarded : load(word), bits = own;

		if (!heap) {
			field = (const uint64_t *)proxy_of(own);
			heap = heap_of(field);
			if (!heap)
				return field ? NULL : (void *)(uintptr_t)own;
			bits = load_proxy(field);
			if (load(word) != own || load(guard) != guarded)
				continue;
			if (variable_is_held(heap, bits))
				return heap->base + sharc_target(bits);
		}
		if (!sharc_target(bits))
			return sharc__decode(heap, bits);
		switch (sharc__load_once(heap, field, bits, guard, guarded)) {
		case LOAD_DONE:
			return ask_hook(heap, sharc__decode(heap, bits));
		case LOAD_REFUSED:
			if (names_the_dying(heap, field, bits) && load(word) == own &&
			    load(guard) == guarded)
				return NULL;
			break;
		case LOAD_CHANGED:
			break;
		}
	}
}

void *sharc_weak_load(const sharc_weak *weak)
{
	return sharc_fast_weak_load(weak);
}
