// SPDX-License-Identifier: MIT
/* Runs main() of the plugin argv[1], in a thread that is older than the plugin, and then itself. */
#include <dlfcn.h>
#include <err.h>
#include <pthread.h>

static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;
static int (*plugin_main)(void);
static int result;

static void *run_once_loaded(void *unused)
{
	pthread_mutex_lock(&loading);
	result = plugin_main();
	pthread_mutex_unlock(&loading);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;
	void *plugin;

	pthread_mutex_lock(&loading);
	if (argc != 2 || pthread_create(&thread, NULL, run_once_loaded, NULL))
		return 1;
	plugin = dlopen(argv[1], RTLD_NOW);
	if (!plugin)
		errx(1, "%s", dlerror());
	plugin_main = (int (*)(void))dlsym(plugin, "main");
	pthread_mutex_unlock(&loading);
	return pthread_join(thread, NULL) || result || plugin_main() || dlclose(plugin);
}
