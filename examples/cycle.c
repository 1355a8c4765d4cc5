// SPDX-License-Identifier: MIT
/*
 * A retain cycle through a callback, and its fix.  A window owns a callback,
 * and the callback needs the window.  If it captures the window strongly, neither
 * is ever freed.  So it captures it weakly, and makes it strong for one call.
 */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>

#include <sharc.h>

struct window {
	sharc_strong on_click;
	int clicks;
};

struct callback {
	sharc_strong strong_window;
	sharc_weak weak_window;
};

static const sharc_class *window_class, *callback_class;

static void check(bool ok)
{
	if (!ok)
		errx(1, "%s", sharc_error());
}

static void call(const struct callback *callback)
{
	/* One load, so that the window cannot go between two uses of it. */
	SHARC_AUTO struct window *window =
		sharc_load(&callback->strong_window) ?: sharc_weak_load(&callback->weak_window);

	if (window)
		printf("  click %d\n", ++window->clicks);
	else
		printf("  the window is gone\n");
}

static void show(bool weakly)
{
	SHARC_AUTO struct callback *callback = sharc_new(callback_class);
	struct window *window = sharc_new(window_class);

	check(callback && window && !sharc_store(&window->on_click, callback));
	check(weakly ? !sharc_weak_store(&callback->weak_window, window) :
		       !sharc_store(&callback->strong_window, window));
	call(callback);
	sharc_release(window);
	call(callback);
}

static void run(bool weakly)
{
	const struct sharc_class_desc window = {
		.name = "window",
		.size = sizeof(struct window),
		.strong = (size_t[]){ offsetof(struct window, on_click) },
		.n_strong = 1,
	};
	const struct sharc_class_desc callback = {
		.name = "callback",
		.size = sizeof(struct callback),
		.strong = (size_t[]){ offsetof(struct callback, strong_window) },
		.n_strong = 1,
		.weak = (size_t[]){ offsetof(struct callback, weak_window) },
		.n_weak = 1,
	};
	struct sharc_stats stats;
	sharc_heap *heap;

	check(!sharc_open(NULL, 0, NULL, &heap) &&
	      !sharc_class_define(heap, &window, &window_class) &&
	      !sharc_class_define(heap, &callback, &callback_class));
	printf("%s capture:\n", weakly ? "weak" : "strong");
	show(weakly);
	check(!sharc_sync(heap) && !sharc_stats(heap, &stats));
	printf("  %" PRIu64 " objects leaked\n", stats.objects);
	sharc_close(heap);
}

int main(void)
{
	run(false);
	run(true);
	return 0;
}
