#include "store/log_reader.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "os/file.h"
#include "os/folder.h"
#include "unit.h"

static void collect(long rank, enum log_stream stream, const char *data, size_t length,
                    void *streams)
{
    (void)rank;
    strbuf_add((struct strbuf *)streams + stream, data, length);
}

/* As on NFS, where a node's marks may reach the server before its output. */
TEST(no_output_is_lost_while_the_log_lags_behind_its_marks)
{
    for (uint64_t first = 0; first < 50; first++) {
        uint64_t seed = first;
        char records[] = "/tmp/stint-log-XXXXXX";
        struct strbuf written[LOG_STREAMS] = {0};
        struct strbuf seen[LOG_STREAMS] = {0};
        AUTO_STRBUF whole = {0};

        assert_non_null(mkdtemp(records));
        log_write_header(records, 1, 0, "header");
        strbuf_add_text(&written[LOG_NOTE], "stint: header\n");
        struct log_writer *log = log_writer_open(records, 1, 0, 1, true);
        for (int i = 0; i < 20; i++) {
            enum log_stream stream = random_below(&seed, 2) ? LOG_OUT : LOG_ERR;
            AUTO_FREE char *line = xformat("line %d\n", i);
            log_write(log, 0, stream, line, strlen(line));
            strbuf_add_text(&written[stream], line);
        }
        log_writer_close(log);
        AUTO_FREE char *path = log_path(records, 1, 0);
        assert_int_equal(file_read(path, &whole, NULL), 0);

        struct log_reader *reader = log_reader_open(records, 1, 1, 1, ALL_RANKS);
        for (size_t size = 0; size < whole.length;) {
            size += (size_t)random_below(&seed, 30);
            file_write(path, whole.data, MIN(size, whole.length), 0644, NULL);
            log_reader_drain(reader, collect, seen);
        }
        log_reader_close(reader);
        tree_remove(records, NULL);
        for (size_t i = 0; i < LOG_STREAMS; i++) {
            assert_string_equal(strbuf_text(&seen[i]), strbuf_text(&written[i]));
            strbuf_free(&seen[i]);
            strbuf_free(&written[i]);
        }
    }
}

RUN_TESTS(cmocka_unit_test(no_output_is_lost_while_the_log_lags_behind_its_marks))
