/*
 * The source for MLflow's SQLite database. It takes no lock, which could make the program's own
 * write fail. So a read may meet a write and end early; the next one goes on from there.
 */
#include <float.h>
#include <math.h>
#include <sqlite3.h>
#include <string.h>

#include "base/text.h"
#include "os/file.h"
#include "os/path.h"
#include "plugins/metrics/cursor.h"
#include "plugins/metrics/run_config.h"

enum {
    ROW_BYTES = 64, /* About; the reader's limits are in bytes. */
    ROWS_AT_ONCE = 4096,
    LONGEST_VALUE = 1 << 20
};

static void close_database(sqlite3 **database)
{
    sqlite3_close(*database);
}

static void end_query(sqlite3_stmt **query)
{
    sqlite3_finalize(*query);
}

#define AUTO_DATABASE CLEANUP(close_database) sqlite3
#define AUTO_QUERY CLEANUP(end_query) sqlite3_stmt

/* NULL unless it is a plain file. */
static sqlite3 *open_database(const char *path)
{
    AUTO_STRBUF address = {0};
    sqlite3 *database = NULL;
    struct stat info;

    if (file_status(path, &info) < 0 || !S_ISREG(info.st_mode))
        return NULL;
    strbuf_add_text(&address, "file:");
    for (const char *at = path; *at; at++)
        strbuf_format(&address, "%%%02x", (unsigned char)*at);
    strbuf_add_text(&address, "?immutable=1");
    sqlite3_open_v2(address.data, &database,
                    SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, NULL);
    /* A foreign file may hold anything, such as a view that never ends. */
    if (database) {
        sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
        sqlite3_db_config(database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
        sqlite3_limit(database, SQLITE_LIMIT_LENGTH, LONGEST_VALUE);
        sqlite3_exec(database, "PRAGMA cell_size_check = ON", NULL, NULL, NULL);
    }
    return database;
}

/* NULL on error, which sqlite3_step takes for one too. */
static sqlite3_stmt *ask(sqlite3 *database, const char *sql, long number)
{
    sqlite3_stmt *query = NULL;

    if (sqlite3_prepare_v2(database, sql, -1, &query, NULL) == SQLITE_OK)
        sqlite3_bind_int64(query, 1, number);
    return query;
}

static long ask_number(sqlite3 *database, const char *sql, long number)
{
    AUTO_QUERY *query = ask(database, sql, number);

    return sqlite3_step(query) == SQLITE_ROW ? sqlite3_column_int64(query, 0) : 0;
}

/* It tells a database that has grown from one that was made anew. */
static long time_of_row(sqlite3 *database, long row)
{
    return ask_number(database, "SELECT timestamp FROM metrics WHERE rowid = ?", row);
}

static bool is_database(const char *path)
{
    return words_find(WORDS(".db", ".sqlite", ".sqlite3"), strrchr(path, '.') ?: "") >= 0;
}

static void count_rows(struct metric_file *now, const struct metric_file *before)
{
    AUTO_DATABASE *database = open_database(now->path);

    now->rows = ask_number(database, "SELECT rowid, run_uuid FROM metrics ORDER BY 1 DESC", 0);
    now->row_mark = time_of_row(database, now->rows);
    now->from_row = time_of_row(database, before->rows) == before->row_mark ? before->rows : 0;
}

/* One that has MLflow's name counts even if it is damaged, so that the user hears of that. */
static bool is_mlflows(const struct metric_file *file)
{
    return file->rows > 0 || text_equal(path_name(file->path), "mlflow.db");
}

static const char *text_in(sqlite3_stmt *query, int column)
{
    return (const char *)sqlite3_column_text(query, column) ?: "";
}

static void read_params(struct metric_reader *reader, sqlite3 *database, long row)
{
    AUTO_QUERY *query = ask(database,
                            "SELECT key, value FROM params WHERE run_uuid = "
                            "(SELECT run_uuid FROM metrics WHERE rowid = ?) LIMIT 10000",
                            row);

    while (sqlite3_step(query) == SQLITE_ROW) {
        AUTO_JSON *value = json_text(text_in(query, 1));
        run_config_add(reader, text_in(query, 0), value);
    }
}

/* It has no NaN, and keeps an infinity as the largest number. */
static void report_row(struct metric_reader *reader, sqlite3_stmt *query)
{
    struct metric_row *row = source_row(reader);
    double value = sqlite3_column_int(query, 3) ? NAN : sqlite3_column_double(query, 2);

    mlflow_add_value(row, reader->scope, text_in(query, 1),
                     (double[]){sqlite3_column_double(query, 4),
                                fabs(value) == DBL_MAX ? value * 2 : value,
                                sqlite3_column_double(query, 5)});
    source_report(reader);
}

/* Moves *at on, over a batch of rows up to `last`. Gives SQLite's last status. */
static int read_rows(struct metric_reader *reader, sqlite3 *database, long *at, long last)
{
    AUTO_QUERY *query = ask(database,
                            "SELECT rowid, key, value, is_nan, timestamp, step FROM metrics "
                            "WHERE rowid > ? ORDER BY 1",
                            *at);
    int status = SQLITE_ROW;

    for (int i = 0; i < ROWS_AT_ONCE && (status = sqlite3_step(query)) == SQLITE_ROW; i++) {
        long row = sqlite3_column_int64(query, 0);
        if (row <= *at || row > last)
            return row > last ? SQLITE_DONE : SQLITE_CORRUPT;
        *at = row;
        report_row(reader, query);
        cursor_count_bytes(reader, ROW_BYTES);
    }
    return status;
}

static void read_file(struct metric_reader *reader, const struct metric_file *file)
{
    AUTO_DATABASE *database = open_database(file->copy ?: file->path) ?: open_database(file->path);
    struct cursor cursor = cursor_of(reader, file);
    long tail = reader->limits.tail / ROW_BYTES;
    int status = SQLITE_ROW;

    /* Another run may have written it since, if there is only a link. Or it is being written. */
    if (time_of_row(database, file->rows) != file->row_mark || (!file->rows && !file->copy)) {
        cursor_keep(reader, file, cursor);
        return;
    }
    if (cursor.offset <= 0 || time_of_row(database, cursor.offset) != cursor.modified)
        cursor.offset = MAX(file->from_row, 0);
    metric_reader_enter(reader, file);
    while (status == SQLITE_ROW) {
        if (MAX(file->rows, 0) - cursor.offset > tail && cursor_is_late(reader)) {
            if (!tail)
                break;
            reader->bytes_skipped += MIN(file->rows - tail - cursor.offset, INT32_MAX) * ROW_BYTES;
            cursor.offset = file->rows - tail;
        }
        status = read_rows(reader, database, &cursor.offset, file->rows);
    }
    reader->file = NULL;
    if (status != SQLITE_ROW && status != SQLITE_DONE && file->copy)
        source_note(reader, file->name, "%s is damaged or not MLflow's, so values may be missing",
                    file->name);
    if (file->rows > file->from_row)
        read_params(reader, database, file->rows);
    cursor.modified = time_of_row(database, cursor.offset);
    cursor_keep(reader, file, cursor);
}

static void read_files(struct metric_reader *reader, const struct metric_scope *scope)
{
    for (size_t i = 0; i < scope->file_count; i++)
        read_file(reader, &scope->files[i]);
}

const struct metric_source mlflow_database_source = {is_database, read_files, is_mlflows,
                                                     count_rows, .is_never_appended = true};
