// SPDX-License-Identifier: MIT
/*
 * usage: bugs COMMAND...
 *
 * Makes three mistakes in the heap "shop", and runs COMMAND while they are there.
 * docs/debugging.md finds them.  Build it with -O0 -g, to keep its call sites.
 */
#include <err.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sharc.h>

struct customer {
	sharc_strong order;
};

struct order {
	sharc_strong receipt;
	sharc_strong customer;
};

static sharc_heap *heap;

static void check(bool ok)
{
	if (!ok)
		errx(1, "%s", sharc_error());
}

static void *make(const char *name, size_t size, size_t fields)
{
	const struct sharc_class_desc desc = { name, size, (const size_t[]){ 0, 8 },
					       .n_strong = fields };
	const sharc_class *cls;
	void *object = NULL;

	check(!sharc_class_define(heap, &desc, &cls) && (object = sharc_new(cls)));
	return object;
}

/* The first mistake: the order and its customer own each other. */
static void place_order(struct customer *customer)
{
	SHARC_AUTO struct order *order = make("order", sizeof(*order), 2);
	SHARC_AUTO void *receipt = make("receipt", 4000, 0);

	check(!sharc_store(&order->receipt, receipt));
	check(!sharc_store(&order->customer, customer));
	check(!sharc_store(&customer->order, order));
}

static void read_prices(void)
{
	SHARC_AUTO void *catalogue = sharc_lookup(heap, "catalogue");

	check(catalogue);
}

/* The second: nothing releases what the lookup gave. */
static void count_stock(void)
{
	void *catalogue = sharc_lookup(heap, "catalogue");

	check(catalogue);
}

/* The third: it releases what it was only lent. */
static void redeem(void *coupon)
{
	sharc_release(coupon);
}

static void check_out(void)
{
	SHARC_AUTO void *coupon = make("coupon", 16, 0);

	redeem(coupon);
}

int main(int argc, char **argv)
{
	struct customer *customer;
	void *catalogue;
	int status;
	pid_t pid;

	if (argc < 2)
		errx(2, "usage: bugs COMMAND...");
	check(!sharc_open("shop", SHARC_CREATE | SHARC_EXCL,
			  &(struct sharc_options){ .max_bytes = 1 << 26 }, &heap));
	customer = make("customer", sizeof(*customer), 1);
	if (!fork()) {
		place_order(customer);
		close(STDERR_FILENO); /* so that only the heap hears of the abort */
		check_out();
		_exit(0);
	}
	wait(NULL);
	sharc_release(customer);

	catalogue = make("catalogue", 1 << 20, 0);
	check(!sharc_publish(heap, "catalogue", catalogue, SHARC_WEAK));
	read_prices();
	count_stock();
	sharc_release(catalogue);

	if (posix_spawnp(&pid, argv[1], NULL, NULL, argv + 1, environ) ||
	    waitpid(pid, &status, 0) < 0)
		errx(1, "cannot run %s", argv[1]);
	sharc_close(heap);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}
