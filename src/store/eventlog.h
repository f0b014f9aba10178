/*
 * An append-only log on a shared disk, with no lock. Entries are numbered from 1, and each is a
 * file that appears whole, by `link`. So of all who append to a log of one length, exactly one
 * succeeds; the others read what it wrote, and decide again.
 */
#pragma once

#include "os/publish.h"

/* Entry N is the file STEM N SUFFIX. */
struct eventlog {
    char *stem;
    const char *suffix;
};

#define AUTO_EVENTLOG CLEANUP(eventlog_free) struct eventlog

/* Touches no disk. `prefix` and `suffix` surround the number in an entry's name. */
struct eventlog eventlog_at(const char *folder, const char *prefix, const char *suffix);
void eventlog_free(struct eventlog *log);
char *eventlog_path(const struct eventlog *log, long number);

bool eventlog_has(const struct eventlog *log, long number);
/* The highest number, from one listing of the folder; 0 if there is none. */
long eventlog_last(const struct eventlog *log);
/* 1, with the entry's lines added to `text`; 0 if the server has no such entry. */
int eventlog_read(const struct eventlog *log, long number, struct strbuf *text, struct error *err);

/*
 * 1 if the log had `expected` entries, and `lines` are now the next. 0 if another writer was first,
 * whose entry can then be read from here. The first entry makes the folder.
 */
int eventlog_append(const struct eventlog *log, long expected, const struct strbuf *lines,
                    enum durability durability, struct error *err);
/* Adds lines to an entry. Only for whoever appended it. */
int eventlog_extend(const struct eventlog *log, long number, const struct strbuf *lines,
                    enum durability durability, struct error *err);
