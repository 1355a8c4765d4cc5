/* SPDX-License-Identifier: MIT */
/*
 * sharc for C++17.  A type names itself and lists its fields:
 *
 *	struct node {
 *		sharc::strong_field<node> next;
 *		int value;
 *
 *		static constexpr const char *name = "node";
 *		static constexpr std::tuple fields{ &node::next };
 *	};
 *
 * With `static constexpr bool read_mostly = true` its class has SHARC_CLASS_READ_MOSTLY.
 * Failures throw std::system_error.  Handles must not outlive their heap.
 */
#ifndef SHARC_HPP
#define SHARC_HPP

#include <atomic>
#include <cerrno>
#include <cstring>
#include <new>
#include <system_error>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <sharc.h>

namespace sharc
{

template <class T, bool Strong> class field;
class cursor;

namespace detail
{

[[noreturn]] inline void fail(int error)
{
	throw std::system_error(error, std::generic_category(), sharc_error());
}

inline void check(int result)
{
	if (result < 0)
		fail(-result);
}

template <class T> T *check(T *result)
{
	if (!result)
		fail(errno);
	return result;
}

template <class T> struct bytes_of {
	unsigned char bytes[sizeof(T)];
};

/* A bit cast is a constant only if there is no pointer, reference or union at any depth. */
template <class T, bool = (static_cast<void>(__builtin_bit_cast(T, bytes_of<T>{})), true)>
constexpr bool has_no_pointers(int)
{
	return true;
}

template <class T> constexpr bool has_no_pointers(...)
{
	return false;
}

/* gcc does not look into arrays for that, so an aggregate is also initialized piece by piece. */
struct any_piece {
	template <class U, class = std::enable_if_t<!std::is_aggregate_v<U>>> operator U() const;
};

struct any_pointer {
	template <class U, class = std::enable_if_t<std::is_pointer_v<U>>> operator U() const;
};

template <class T, class Last, size_t... Before>
constexpr auto takes(std::index_sequence<Before...>, int)
	-> decltype(T{ (static_cast<void>(Before), any_piece{})..., Last{} }, true)
{
	return true;
}

template <class T, class Last, class Before> constexpr bool takes(Before, long)
{
	return false;
}

template <class T, size_t Piece = 0> constexpr bool has_pointer_piece()
{
	if constexpr (Piece < 64 && takes<T, any_piece>(std::make_index_sequence<Piece>{}, 0))
		return takes<T, any_pointer>(std::make_index_sequence<Piece>{}, 0) ||
		       has_pointer_piece<T, Piece + 1>();
	return false;
}

template <class T> constexpr bool is_plain()
{
	if constexpr (std::is_trivially_copyable_v<T> && alignof(T) <= 16)
#ifdef __clang__
		return has_no_pointers<T>(0);
#else
		return has_no_pointers<T>(0) && !(std::is_aggregate_v<T> && has_pointer_piece<T>());
#endif
	return false;
}

template <class T> constexpr bool is_field = false;
template <class T, bool Strong> constexpr bool is_field<field<T, Strong>> = true;

/* Visits a field, or each one of an array. */
template <class T, class Visit> void each_field(const T &member, Visit visit)
{
	if constexpr (is_field<T>)
		visit(member);
	else
		for (const auto &element : member)
			each_field(element, visit);
}

template <class T, class = void> constexpr std::tuple<> fields_of{};
template <class T> constexpr auto fields_of<T, std::void_t<decltype(T::fields)>> = T::fields;

template <class T, class = void> constexpr unsigned int flags_of = 0;
template <class T>
constexpr unsigned int flags_of<T, std::enable_if_t<T::read_mostly>> = SHARC_CLASS_READ_MOSTLY;

} // namespace detail

/* Specialize this for a type with a union that you know to hold no address. */
template <class T> constexpr bool shareable = detail::is_plain<T>();

/* One reference of this process, or none. */
template <class T> class ref
{
      public:
	ref() = default;

	ref(std::nullptr_t) noexcept
	{
	}

	ref(const ref &other) noexcept : object(static_cast<T *>(sharc_retain(other.object)))
	{
	}

	ref(ref &&other) noexcept : object(other.leak())
	{
	}

	~ref()
	{
		if (object)
			sharc_release(object);
	}

	ref &operator=(ref other) noexcept
	{
		std::swap(object, other.object);
		return *this;
	}

	/* Takes over a reference that a C call returned. */
	static ref adopt(void *owned) noexcept
	{
		ref result;

		result.object = static_cast<T *>(owned);
		return result;
	}

	/* Keeps what a cursor has lent.  Empty if that is dying. */
	static ref try_retain(T *borrowed) noexcept
	{
		return adopt(sharc_try_retain(borrowed));
	}

	/* Gives the reference to the caller. */
	[[nodiscard]] T *leak() noexcept
	{
		return std::exchange(object, nullptr);
	}

	T *get() const noexcept
	{
		return object;
	}

	T *operator->() const noexcept
	{
		return object;
	}

	std::add_lvalue_reference_t<T> operator*() const noexcept
	{
		return *object;
	}

	explicit operator bool() const noexcept
	{
		return object;
	}

	friend bool operator==(const ref &a, const ref &b) noexcept
	{
		return a.object == b.object;
	}

	friend bool operator!=(const ref &a, const ref &b) noexcept
	{
		return a.object != b.object;
	}

      private:
	T *object = nullptr;
};

/* A weak reference in this process's own memory. */
template <class T> class weak
{
      public:
	weak() = default;

	weak(const ref<T> &target)
	{
		detail::check(sharc_weak_store(&variable, target.get()));
	}

	weak(const weak &other) : weak(other.lock())
	{
	}

	weak(weak &&other) noexcept : variable(std::exchange(other.variable, {}))
	{
	}

	~weak()
	{
		sharc_weak_destroy(&variable);
	}

	weak &operator=(weak other) noexcept
	{
		std::swap(variable, other.variable);
		return *this;
	}

	ref<T> lock() const noexcept
	{
		return ref<T>::adopt(sharc_weak_load(&variable));
	}

      private:
	sharc_weak variable{};
};

/* A member of a shared type.  A copy would not count, so none can be put in a heap. */
template <class T, bool Strong> class field
{
      public:
	field() = default;
	field(const field &) = default;
	field &operator=(const field &) = delete;

	field &operator=(const ref<T> &value)
	{
		if constexpr (Strong)
			detail::check(sharc_store(&word, value.get()));
		else
			detail::check(sharc_weak_store(&word, value.get()));
		return *this;
	}

	ref<T> load() const noexcept
	{
		if constexpr (Strong)
			return ref<T>::adopt(sharc_load(&word));
		else
			return ref<T>::adopt(sharc_weak_load(&word));
	}

	static constexpr bool strong = Strong;

      private:
	friend class cursor;

	std::conditional_t<Strong, sharc_strong, sharc_weak> word{};
};

template <class T> using strong_field = field<T, true>;
template <class T> using weak_field = field<T, false>;

/* A place in a graph that others may change.  One thread uses it. */
class cursor
{
      public:
	cursor() = default;
	cursor(const cursor &) = delete;
	cursor &operator=(const cursor &) = delete;

	~cursor()
	{
		clear();
	}

	/* The result is lent until the cursor moves again, is cleared or is destroyed. */
	template <class T> T *follow(const strong_field<T> &link) noexcept
	{
		return static_cast<T *>(sharc_cursor_follow(&state, &link.word));
	}

	void clear() noexcept
	{
		sharc_cursor_clear(&state);
	}

      private:
	sharc_cursor state{};
};

class heap
{
      public:
	/* Anonymous, without a name. */
	explicit heap(const char *name = nullptr, unsigned int flags = 0,
		      const sharc_options &options = {})
	{
		static std::atomic<uint64_t> serials;

		detail::check(sharc_open(name, flags, &options, &handle));
		serial = ++serials;
	}

	heap(const heap &) = delete;
	heap &operator=(const heap &) = delete;

	~heap()
	{
		sharc_close(handle);
	}

	sharc_heap *get() const noexcept
	{
		return handle;
	}

	/*
	 * A deduced result has the type judged at once.  After it has been constructed
	 * anywhere, gcc refuses the bit cast if it has a std::atomic.
	 */
	template <class T> auto class_of() const
	{
		static_assert(shareable<T>,
			      "a shared type has no pointer, reference, union, virtual "
			      "function or destructor, and is aligned to at most 16");
		static thread_local std::pair<uint64_t, const sharc_class *> last;

		if (last.first != serial)
			last = { serial, define<T>() };
		return last.second;
	}

	template <class T>
	void publish(const char *name, const ref<T> &value, unsigned int flags = 0)
	{
		detail::check(sharc_publish(handle, name, value.get(), flags));
	}

	/* Removes the name. */
	void publish(const char *name, std::nullptr_t)
	{
		publish(name, ref<void>());
	}

	/* Empty if the name is not published in time.  Throws if it is not a T. */
	template <class T> ref<T> lookup(const char *name, int timeout_ms = 0) const
	{
		void *found = sharc_lookup_wait(handle, name, timeout_ms);

		if (!found && errno != ETIMEDOUT)
			detail::fail(errno);
		return checked<T>(found);
	}

	/* ref<T>::adopt(), for an object that another process chose. */
	template <class T> ref<T> checked(void *owned) const
	{
		ref<T> result = ref<T>::adopt(owned);

		if (owned && !is_a<T>(owned))
			throw std::system_error(EINVAL, std::generic_category(),
						"the object is of another class");
		return result;
	}

      private:
	template <class T> bool is_a([[maybe_unused]] const void *object) const
	{
		if constexpr (std::is_void_v<T>) {
			return true;
		} else if constexpr (std::is_same_v<T, sharc_queue>) {
			return sharc_is_queue(object);
		} else {
			return sharc_is_kind_of(object, class_of<T>());
		}
	}

	template <class T> [[gnu::noinline]] const sharc_class *define() const
	{
		std::vector<size_t> offsets[2];
		std::vector<detail::bytes_of<T>> room(1);
		const T *sample = reinterpret_cast<const T *>(room.data());
		sharc_class_desc desc{};
		const sharc_class *cls;

		[[maybe_unused]] auto add = [&](const auto &member) {
			offsets[std::decay_t<decltype(member)>::strong].push_back(
				reinterpret_cast<const unsigned char *>(&member) - room[0].bytes);
		};
		std::apply(
			[&](auto... members) { (detail::each_field(sample->*members, add), ...); },
			detail::fields_of<T>);
		desc.name = T::name;
		desc.size = sizeof(T);
		desc.flags = detail::flags_of<T>;
		desc.strong = offsets[true].data();
		desc.n_strong = offsets[true].size();
		desc.weak = offsets[false].data();
		desc.n_weak = offsets[false].size();
		detail::check(sharc_class_define(handle, &desc, &cls));
		return cls;
	}

	sharc_heap *handle;
	uint64_t serial;
};

template <class T, class... Arguments> ref<T> make(const heap &in, Arguments &&...arguments)
{
	[[maybe_unused]] constexpr bool has_fields =
		std::tuple_size_v<decltype(detail::fields_of<T>)>;

	static_assert(!((detail::is_field<std::decay_t<Arguments>> ||
			 (has_fields && std::is_same_v<std::decay_t<Arguments>, T>)) ||
			...),
		      "a field cannot be copied; assign what it loads");
	ref<T> result = ref<T>::adopt(detail::check(sharc_new(in.class_of<T>())));

	new (result.get()) T{ std::forward<Arguments>(arguments)... };
	return result;
}

/* A queue of T.  Copies are the same queue. */
template <class T> class queue
{
      public:
	queue(const heap &in, size_t capacity, unsigned int flags = 0)
	    : queue(in, ref<sharc_queue>::adopt(
				detail::check(sharc_queue_new(in.get(), capacity, flags))))
	{
	}

	/* From heap::lookup<sharc_queue>(). */
	queue(const heap &in, ref<sharc_queue> existing) : home(&in), handle(std::move(existing))
	{
	}

	const ref<sharc_queue> &object() const noexcept
	{
		return handle;
	}

	/* False if it timed out, was interrupted or is shut down; errno says which. */
	bool send(const ref<T> &item, int timeout_ms = -1)
	{
		return went(sharc_send(handle.get(), item.get(), timeout_ms));
	}

	/* Leaves @item as it is unless it was sent. */
	bool send(ref<T> &&item, int timeout_ms = -1)
	{
		return went(sharc_give(handle.get(), item.get(), timeout_ms)) && item.leak();
	}

	/* Empty where send() gives false. */
	ref<T> receive(int timeout_ms = -1)
	{
		void *item;

		return went(sharc_receive(handle.get(), &item, timeout_ms)) ?
			       home->checked<T>(item) :
			       nullptr;
	}

	void acknowledge(const ref<T> &item)
	{
		detail::check(sharc_acknowledge(handle.get(), item.get()));
	}

	void shutdown()
	{
		detail::check(sharc_shutdown(handle.get()));
	}

      private:
	static bool went(int result)
	{
		if (result != -ETIMEDOUT && result != -EINTR && result != -EPIPE)
			detail::check(result);
		return !result;
	}

	const heap *home;
	ref<sharc_queue> handle;
};

/* An autorelease pool for a scope. */
class pool
{
      public:
	pool() : token(detail::check(sharc_pool_push()))
	{
	}

	pool(const pool &) = delete;
	pool &operator=(const pool &) = delete;

	~pool()
	{
		sharc_pool_pop(token);
	}

      private:
	void *token;
};

} // namespace sharc

#endif
