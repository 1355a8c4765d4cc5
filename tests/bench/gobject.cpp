// SPDX-License-Identifier: MIT
/* GObject, within one process.  It always counts atomically. */
#include <glib-object.h>

#include "bench.h"

static GObject *new_object()
{
	static const GType type = g_type_register_static_simple(
		G_TYPE_OBJECT, "Payload", sizeof(GObjectClass), nullptr,
		sizeof(GObject) + sizeof(Payload), nullptr, GTypeFlags());

	return static_cast<GObject *>(g_object_new(type, nullptr));
}

SIDE(gobject_ref, "GObject")
{
	GObject *object = new_object();

	loop([=] { g_object_unref(g_object_ref(object)); });
}

SIDE(gobject_new, "GObject")
{
	loop([] { g_object_unref(new_object()); });
}

SIDE(gobject_weak_get, "GWeakRef")
{
	static GWeakRef weak;

	g_weak_ref_set(&weak, new_object());
	loop([] { g_object_unref(g_weak_ref_get(&weak)); });
}

SIDE(gobject_weak_set, "GWeakRef")
{
	static GWeakRef weak;
	GObject *object = new_object();
	auto step = [=] {
		g_weak_ref_set(&weak, object);
		g_weak_ref_set(&weak, nullptr);
	};

	loop(step, 2);
}

SIDE(gobject_new_weak, "GWeakRef")
{
	static GWeakRef weak;

	loop([] {
		GObject *object = new_object();

		g_weak_ref_set(&weak, object);
		g_object_unref(object);
	});
}

SIDE(gobject_get_data, "GObject qdata")
{
	GObject *object = new_object();
	GQuark key = g_quark_from_static_string("key");
	GDuplicateFunc ref = [](void *value, void *) { return g_object_ref(value); };

	g_object_set_qdata_full(object, key, new_object(), g_object_unref);
	loop([=] { g_object_unref(g_object_dup_qdata(object, key, ref, nullptr)); });
}
