/*
 * A metric source: one format in which programs report. It names its files to the reader, which
 * keeps a cursor in each and hands back what is new; it turns that into rows. A new format is one
 * file with a `struct metric_source`, and a row of `metric_sources` in source.c.
 */
#pragma once

#include <sys/types.h>

#include "base/hash.h"
#include "base/json.h"

struct metric_attempt {
    long number;
    double started;
    off_t metrics_start; /* Where $STINT_METRICS_FILE stood. */
    long last_rank;
    bool skip_logs;
};

/* The records have `name`, `path` and `is_whole`. The rest is for files in the run's folder; see
 * ledger.h. */
struct metric_file {
    const char *name; /* Below the run's folder. */
    const char *path;
    const char *copy; /* Once its attempt has ended. Then it ends at `size`, with `mark`. */
    long from;        /* Where that attempt's bytes begin. */
    long size;
    const char *mark;
    long from_row; /* The same three for a database. */
    long rows;
    long row_mark;
    double modified;
    long attempt;
    bool is_whole;      /* A last line with no newline counts. */
    const char *key;    /* Of its cursor. */
    const char *folder; /* It tells metrics of one name apart. */
};

/* What a source may know of the run. */
struct metric_scope {
    const char *records;
    const json_t *settings;
    const struct metric_attempt *attempts; /* At least one. */
    size_t attempt_count;
    const struct metric_file *files; /* Those that it owns, the least recently written first. */
    size_t file_count;
};

/* Values that were reported together, and so share a step. Zeroed means empty. */
struct metric_row {
    struct metric_field {
        struct strbuf name;
        double value;
        struct strbuf text; /* If it is no number: null or a string, as JSON. */
        size_t position;    /* The reader's own. */
        size_t *place;
    } * fields;
    size_t count;
    size_t allocated;
    long attempt;
    double time;       /* Since 1970, or 0 if the format has none. */
    bool may_be_older; /* An earlier attempt than that may have reported it. */
    bool is_asked_for; /* The user named it. */
};

struct metric_reader;

struct metric_source {
    /* Is this file in the run's folder one of its own? NULL if it has none there. */
    bool (*owns)(const char *path);
    void (*read)(struct metric_reader *reader, const struct metric_scope *scope);
    /* Or NULL. Where a name is too little to go by: does the content agree? */
    bool (*recognises)(const struct metric_file *file);
    /* Or NULL. Sets the rows of a database. */
    void (*count_rows)(struct metric_file *now, const struct metric_file *before);
    bool is_never_appended; /* A file that has changed may be new anywhere. */
};

enum {
    SOURCE_COUNT = 11,
    LONGEST_HEADING = 64 << 10 /* Of a table, with what is above it. */
};

/* Where several have a name, the first wins. */
extern const struct metric_source *const metric_sources[SOURCE_COUNT];
extern const struct metric_source json_lines_source, first_log_source, last_log_source,
    tensorboard_source, csv_source, trainer_state_source, mlflow_source, training_log_source,
    wandb_source, mlflow_database_source, config_file_source;

/* The number of the source that owns the file, or -1. */
int source_of(const char *path);
/* As log.txt is, and requirements.txt is not. */
bool source_is_named_as_log(const char *path);
bool mlflow_is_run_id(const char *name);
/* From MLflow's time, value and step. */
void mlflow_add_value(struct metric_row *row, const struct metric_scope *scope, const char *name,
                      const double numbers[3]);
/* A hash of the bytes before `offset`, which change if the file is rewritten. */
struct hash source_mark(int fd, off_t offset);
bool source_has_mark(int fd, off_t offset, const char *mark);
int metric_file_open(const struct metric_file *file);
char *source_skip_bom(char *text);

/* A stretch of a file, from its cursor on. A NUL follows it, and it may be changed. */
struct metric_chunk {
    char *data;
    size_t length;
    off_t offset;
    bool follows_gap; /* So it may start inside a record. */
    bool ends_file;
    bool ends_all; /* And the reader will not wait for the rest of a record. */
};

enum {
    METRIC_CHUNK = 1 << 20
};

/* Gives the bytes that it is done with, which may go past the chunk. The rest comes again. */
typedef size_t chunk_parser(struct metric_reader *reader, struct metric_chunk *chunk,
                            void *context);
void source_read_chunks(struct metric_reader *reader, const struct metric_file *file,
                        chunk_parser *parse, void *context);

/*
 * Adds what one line holds to the row, which is then reported. `offset` is where it starts. Gives
 * NULL, or what is wrong with the line.
 */
typedef const char *line_parser(struct metric_row *row, char *line, off_t offset, void *context);
/* A carriage return ends a line too, since progress bars redraw with it. */
void source_read_lines(struct metric_reader *reader, const struct metric_file *file,
                       line_parser *parse, void *context);
/* For a format that is written whole. If the file has changed, its cursor goes to the start. */
bool source_has_changed(struct metric_reader *reader, const struct metric_file *file);

/* The row to fill. Reporting empties it. */
struct metric_row *source_row(struct metric_reader *reader);
void source_report(struct metric_reader *reader);
/* Tells the user of something that could not be read, once for each subject. */
void source_note(struct metric_reader *reader, const char *subject, const char *format, ...)
    PRINTF(3, 4);

/* The attempt that had begun last at that time, else the first. */
long scope_attempt_at(const struct metric_scope *scope, double time);
/* The attempt that wrote the file. What the run has inherited goes with its first. */
long scope_attempt_of(const struct metric_scope *scope, const struct metric_file *file);
struct metric_field *metric_row_add(struct metric_row *row, const char *name, double value);
/*
 * The same for a name that comes in row after row of one file. The reader notes in *place, which
 * starts as 0, what it has looked up. From then on the field goes without its name.
 */
void metric_row_add_again(struct metric_row *row, const char *name, double value, size_t *place);
void metric_row_remove(struct metric_row *row, size_t index);
static inline bool metric_field_is_text(const struct metric_field *field)
{
    return field->text.length && *field->text.data == '"';
}
/* The metric has no value now. That is no point of its curve. */
void metric_row_add_null(struct metric_row *row, const char *name);
void metric_row_free(struct metric_row *row);
