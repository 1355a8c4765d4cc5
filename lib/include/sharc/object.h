/* SPDX-License-Identifier: MIT */
/* Classes, allocation and counting.  Include <sharc.h>. */
#ifndef SHARC_OBJECT_H
#define SHARC_OBJECT_H

#include <sharc/base.h>

/* What follows the fixed part of an object made by sharc_new_array(). */
enum sharc_tail {
	SHARC_TAIL_NONE,
	SHARC_TAIL_BYTES,
	SHARC_TAIL_STRONG,
	SHARC_TAIL_WEAK,
};

/* Class flags, which subclasses inherit. */
#define SHARC_CLASS_RAW_ISA 0x1u /* no inline count: every change to a count calls the host */
#define SHARC_CLASS_NO_ASSOCIATIONS 0x2u
#define SHARC_CLASS_READ_MOSTLY 0x4u /* cursors step onto it without counting; it is freed later */

/**
 * struct sharc_hooks - custom counting for a class, in this process
 * @retain: replaces sharc_retain(); may call sharc_default_retain()
 * @release: replaces sharc_release(); may call sharc_default_release()
 * @autorelease: replaces sharc_autorelease()
 * @retain_count: replaces sharc_retain_count()
 * @allows_weak: if it returns false, a weak store treats the object as dying
 * @retain_weak: if it returns false, a weak load gives NULL
 * @teardown: is called when the count reaches zero, in place of finalizing and
 *	freeing.  The object stays dying until any thread of this process calls
 *	sharc_teardown() on it.
 *
 * Each hook is optional.  Fields and names count their objects without hooks,
 * because the host must be able to drop them too.  A reference that comes from a
 * load, a lookup, a queue or sharc_try_retain() does not go through @retain,
 * though its release goes through @release.
 */
struct sharc_hooks {
	void *(*retain)(void *object);
	void (*release)(void *object);
	void *(*autorelease)(void *object);
	uint64_t (*retain_count)(const void *object);
	bool (*allows_weak)(void *object);
	bool (*retain_weak)(void *object);
	void (*teardown)(void *object);
};

/**
 * struct sharc_class_desc - the layout of a class
 * @name: 1 to 255 bytes; names that start with "sharc." are the library's
 * @size: the size of the struct; with a tail, the offset of its first element
 * @strong: offsets of the sharc_strong fields, 8-byte aligned
 * @n_strong: how many
 * @weak: offsets of the sharc_weak fields, 8-byte aligned
 * @n_weak: how many; a class has at most 16384 fields, in its first 4 GiB
 * @finalize: runs at most once per object, with its fields still intact
 * @super: the class whose struct this one starts with.  Its fields, flags and
 *	hooks are inherited, and its finalizer runs after this one.
 * @hooks: custom counting, or NULL; the struct is copied
 * @tail: an enum sharc_tail.  A tail is an array at the end of the struct, whose
 *	length is given to sharc_new_array().
 * @flags: SHARC_CLASS_RAW_ISA, SHARC_CLASS_NO_ASSOCIATIONS, SHARC_CLASS_READ_MOSTLY
 */
struct sharc_class_desc {
	const char *name;
	size_t size;
	const size_t *strong;
	size_t n_strong;
	const size_t *weak;
	size_t n_weak;
	void (*finalize)(void *object);
	const sharc_class *super;
	const struct sharc_hooks *hooks;
	unsigned int tail;
	unsigned int flags;
};

/**
 * sharc_class_define() - define a class, or find it again
 * @heap: the heap
 * @desc: the layout
 * @cls: receives the class, which lasts until the heap is closed
 *
 * The same name and layout give the same class, in any process.  Finalizers
 * and hooks belong to the process that gave them.
 *
 * The process that drops an object's last reference runs its own finalizer.  If
 * it has none for the class, or is dead, the finalizer becomes due: any process
 * that has one runs it in its next sharc_sync() or sharc_events().  The object is
 * freed without a finalizer if no process has one, or if memory runs short first.
 *
 * An object of a SHARC_CLASS_READ_MOSTLY class that has been in a field may have a
 * cursor on it.  So the host tears it down, with all that only it holds, soon after
 * its count reaches zero and the last cursor has left.  Their finalizers become due,
 * and may also run when a process drops another such object.  A process that has a
 * finalizer for the class calls its teardown hook only then.  One that has none calls
 * the hook at once, while a cursor may still be on the object.
 *
 * Return: 0; -EEXIST if the name has another layout; -EINVAL for a bad layout;
 * -EILSEQ or -ENAMETOOLONG for a bad name; -ENOSPC past 16384 classes.
 */
SHARC_API int sharc_class_define(sharc_heap *heap, const struct sharc_class_desc *desc,
				 const sharc_class **cls);

/**
 * sharc_class_of() - the class of an object
 * @object: an object
 *
 * Return: the class, or NULL for NULL and tagged values.
 */
SHARC_API const sharc_class *sharc_class_of(const void *object);

/**
 * sharc_class_name() - the name of a class
 * @cls: the class
 *
 * Return: a string that lasts until the heap is closed.
 */
SHARC_API const char *sharc_class_name(const sharc_class *cls);

/**
 * sharc_is_kind_of() - test an object's class
 * @object: an object
 * @cls: a class
 *
 * Return: true if the object's class is @cls or a subclass of it.
 */
SHARC_API bool sharc_is_kind_of(const void *object, const sharc_class *cls);

/**
 * sharc_new() - allocate an object of a class
 * @cls: the class
 *
 * Return: the user's struct, zeroed and 16-byte aligned; or NULL with errno
 * ENOMEM if the heap is full or the system refuses memory.
 */
SHARC_API void *sharc_new(const sharc_class *cls);

/**
 * sharc_new_array() - allocate an object of a class that has a tail
 * @cls: the class
 * @length: the number of elements in the tail
 *
 * Return: as sharc_new(); errno is EINVAL if the class has no tail.
 */
SHARC_API void *sharc_new_array(const sharc_class *cls, size_t length);

/**
 * sharc_alloc() - allocate an object of plain bytes
 * @heap: the heap
 * @size: any size that fits the heap
 * @flags: SHARC_UNINIT skips zeroing.  SHARC_PAGE_ALIGNED aligns the bytes to a
 *	memory page, as O_DIRECT wants.  Objects of 32 KiB and more are always
 *	aligned so.
 *
 * Return: as sharc_new().
 */
SHARC_API void *sharc_alloc(sharc_heap *heap, size_t size, unsigned int flags);

/**
 * sharc_size() - the size that an object was allocated with
 * @object: an object
 *
 * Return: the size in bytes; 0 for NULL and tagged values.
 */
SHARC_API size_t sharc_size(const void *object);

/**
 * sharc_length() - the number of elements in an object's tail
 * @object: an object
 *
 * Return: the length given to sharc_new_array(), or 0.
 */
SHARC_API size_t sharc_length(const void *object);

/**
 * sharc_retain() - take one more reference to an object
 * @object: a live object
 *
 * References belong to the process, so any thread may release this one.  In a
 * finalizer, retain and release of the dying object do nothing.
 *
 * Return: @object.
 */
SHARC_API void *sharc_retain(void *object);

/**
 * sharc_release() - drop a reference that this process holds
 * @object: the object
 *
 * Releasing a reference that the process does not hold is misuse, and changes
 * no count; see sharc_set_misuse_handler().
 */
SHARC_API void sharc_release(void *object);

/**
 * sharc_try_retain() - retain an object unless it is dying
 * @object: an object that has not been freed
 *
 * Return: @object, or NULL if its count has reached zero.
 */
SHARC_API void *sharc_try_retain(void *object);

/**
 * sharc_retain_count() - count the references to an object, for debugging
 * @object: an object
 *
 * Return: the sum over all processes, fields, queues, names and associations; 0
 * for NULL and for a dying object; UINT64_MAX for tagged values and for pinned,
 * that is immortal, objects.
 */
SHARC_API uint64_t sharc_retain_count(const void *object);

/**
 * sharc_is_unique() - test whether the caller's reference is the only one
 * @object: an object that this process holds
 *
 * Weak references do not count.  This asks the host only while part of the count
 * is in a side table.
 *
 * Return: true if the count is 1; false for NULL and tagged values.
 */
SHARC_API bool sharc_is_unique(const void *object);

/**
 * sharc_make_immortal() - keep an object until its heap ends
 * @object: a live object
 *
 * This pins the object: retain and release then do nothing, and weak references
 * to it are never cleared.
 *
 * Return: @object.
 */
SHARC_API void *sharc_make_immortal(void *object);

/**
 * sharc_default_retain() - sharc_retain() without the class's hook
 * @object: a live object
 *
 * Return: @object.
 */
SHARC_API void *sharc_default_retain(void *object);

/**
 * sharc_default_release() - sharc_release() without the class's hook
 * @object: the object
 */
SHARC_API void sharc_default_release(void *object);

/**
 * sharc_default_retain_count() - sharc_retain_count() without the class's hook
 * @object: an object
 *
 * Return: as sharc_retain_count().
 */
SHARC_API uint64_t sharc_default_retain_count(const void *object);

/**
 * sharc_teardown() - finalize and free an object that a teardown hook was given
 * @object: the dying object
 */
SHARC_API void sharc_teardown(void *object);

SHARC_API int sharc_class_define_sized(size_t size, sharc_heap *heap,
				       const struct sharc_class_desc *desc,
				       const sharc_class **cls);
#define sharc_class_define(...) \
	sharc_class_define_sized(sizeof(struct sharc_class_desc), __VA_ARGS__)

#endif
