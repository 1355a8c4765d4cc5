/* SPDX-License-Identifier: MIT */
/* A copy of a heap's graph.  Things refer to each other by their index in these arrays. */
#ifndef SNAPSHOT_H
#define SNAPSHOT_H

#include "tool.h"
#include "object/trace_file.h"

#define NONE UINT32_MAX

/* Who keeps an object alive: a process's index, or one of these. */
#define KEPT_BY_NOBODY NONE
#define KEPT_BY_MANY (NONE - 1) /* or by a name, or for ever */

struct object {
	uint64_t at;
	uint64_t isa;
	uint64_t size;
	uint64_t count; /* with the spares */
	uint32_t edges; /* its first; the next object's first is one past its last */
	union {
		uint32_t latest_hold; /* while the snapshot is being taken */
		uint32_t kept_by;
	};
};

enum edge_kind {
	EDGE_STRONG = SHARC_FIELD_STRONG,
	EDGE_WEAK,
	EDGE_ASSOCIATION,
	EDGE_UNOWNED
};

struct edge {
	uint64_t place; /* the field's offset, or the association's key */
	uint64_t bits;
	uint32_t from; /* NONE for an association of a tagged value */
	uint32_t to; /* NONE for a tagged value */
	uint8_t kind;
};

struct hold {
	uint32_t process;
	uint32_t object;
	uint64_t held;
	uint64_t paid;
};

struct name {
	const char *name;
	uint64_t bits;
	uint32_t to;
	bool weak;
};

struct process {
	uint32_t number;
	uint32_t pid;
	const char *comm;
};

struct class
{
	const char *name;
	uint64_t size;
	uint64_t flags;
	uint64_t stride;
};

struct stripe {
	uint64_t side, weak, spills, borrows;
};

struct calls {
	const char *name;
	uint64_t count;
};

#define LIST(type)              \
	struct {                \
		type *at;       \
		uint32_t count; \
		uint32_t room;  \
	}

/* Adds an item, and gives its address. */
#define APPEND(list)                                                                  \
	((list).count == (list).room ?                                                \
		 (list).at = list_grow((list).at, &(list).room, sizeof(*(list).at)) : \
		 NULL,                                                                \
	 &(list).at[(list).count++])
#define EACH(item, list) \
	for (typeof(*(list).at) *item = (list).at; item && item < (list).at + (list).count; item++)

struct snapshot {
	struct sharc_open config;
	GStringChunk *strings;
	LIST(struct object) objects; /* by rising offset */
	LIST(struct edge) edges; /* by the object that they are from */
	LIST(struct hold) holds;
	LIST(struct name) names;
	LIST(struct process) processes;
	LIST(struct class) classes;
	LIST(struct stripe) stripes;
	LIST(struct calls) calls;
	LIST(uint32_t) by_unit; /* the first object in or after each unit */
};

#define EACH_EDGE(edge, snapshot, index)                                                           \
	for (const struct edge *edge = (snapshot)->edges.at + (snapshot)->objects.at[index].edges; \
	     edge < (snapshot)->edges.at + (snapshot)->objects.at[(index) + 1].edges; edge++)

void *list_grow(void *items, uint32_t *room, size_t size);

/* NULL if the heap has ended. */
struct snapshot *snapshot_try(struct link *link);
struct snapshot *snapshot_take(struct link *link);
void snapshot_free(struct snapshot *snapshot);

uint32_t object_at(const struct snapshot *snapshot, uint64_t at);
/* The object that a user means by an offset, a process's pointer or a name. */
uint32_t object_meant(const struct snapshot *snapshot, const char *word);
/* A new snapshot leaves each object's kept_by unset. */
void set_kept_by(struct snapshot *snapshot);

/* For people; the strings last until the report ends. */
const char *object_label(const struct snapshot *snapshot, uint32_t index);
const char *process_label(const struct process *process);
const char *edge_label(const struct snapshot *snapshot, const struct edge *edge);
const char *value_label(const struct snapshot *snapshot, uint32_t index, uint64_t bits);

static inline bool edge_owns(const struct edge *edge)
{
	return edge->to != NONE && (edge->kind == EDGE_STRONG || edge->kind == EDGE_ASSOCIATION);
}

static inline uint32_t class_index(const struct snapshot *snapshot, uint32_t object)
{
	uint32_t number = sharc_isa_class(snapshot->objects.at[object].isa);

	return number < snapshot->classes.count ? number : 0;
}

static inline const struct class *class_of(const struct snapshot *snapshot, uint32_t object)
{
	return &snapshot->classes.at[class_index(snapshot, object)];
}

/* show.c */
/* The facts that head a report on an object.  With @split, also where its count is kept. */
void report_summary(const struct snapshot *snapshot, uint32_t index, bool split);

/* leaks.c */
/* A snapshot in which an object is kept by nobody only if that is sure. */
struct snapshot *snapshot_for_leaks(struct link *link);
/* For each object of such a snapshot: the first of the cycle that keeps it, or NONE. */
uint32_t *find_leaks(const struct snapshot *snapshot);

/* sites.c */
extern const char *const trace_kind_names[TRACE_KINDS];
/* Adds a table of where processes took and dropped @objects.  False if none of them traces. */
bool report_sites(const struct snapshot *snapshot, const uint32_t *objects, size_t count);
/* Adds up the hot operations of the processes that trace, and gives how many do. */
unsigned int count_traced(const struct snapshot *snapshot, uint64_t totals[TRACE_KINDS]);
/* Turns PATH+0xADDRESS at the end of a report into a function and a line. */
const char *resolve_report(const char *report);

#endif
