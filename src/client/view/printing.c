#include "client/view/printing.h"

#include <pthread.h>

#include "os/pool.h"
#include "os/progress.h"

enum {
    ROWS_IN_A_BLOCK = 64,
    MOST_PRINTERS = 8
};

struct printing {
    const struct row_list *list;
    row_printer *print;
    const void *context;
    struct progress *progress;
    struct strbuf texts[MOST_PRINTERS];
    size_t turn; /* The block that is to be written next. */
    pthread_mutex_t lock;
    pthread_cond_t turned;
};

static void print_block(size_t block, size_t worker, void *context)
{
    struct printing *self = context;
    struct strbuf text = self->texts[worker];
    AUTO_ROW row = {.list = self->list};
    size_t end = ferror(stdout) ? 0 : MIN((block + 1) * ROWS_IN_A_BLOCK, self->list->count);

    strbuf_set_length(&text, 0);
    for (size_t position = block * ROWS_IN_A_BLOCK; position < end; position++) {
        row_read(&row, position);
        self->print(&row, position, &text, self->context);
        progress_step(self->progress);
    }
    pthread_mutex_lock(&self->lock);
    while (self->turn != block)
        pthread_cond_wait(&self->turned, &self->lock);
    fwrite(text.data, 1, text.length, stdout);
    self->turn++;
    pthread_cond_broadcast(&self->turned);
    pthread_mutex_unlock(&self->lock);
    self->texts[worker] = text;
}

void row_list_print(const struct row_list *list, row_printer *print, const void *context)
{
    AUTO_PROGRESS progress = {progress_unless_printing("writing runs"), .total = list->count};
    struct printing self = {list,
                            print,
                            context,
                            &progress,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .turned = PTHREAD_COND_INITIALIZER};

    pool_run((list->count + ROWS_IN_A_BLOCK - 1) / ROWS_IN_A_BLOCK, MOST_PRINTERS, print_block,
             &self);
    for (size_t i = 0; i < MOST_PRINTERS; i++)
        strbuf_free(&self.texts[i]);
}
