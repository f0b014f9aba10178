#include "data/report.h"

#include "base/text.h"
#include "base/units.h"
#include "os/clock.h"

static char *rate_in_words(long bytes, double seconds)
{
    return size_format((long)((double)bytes / MAX(seconds, 0.001)));
}

static long linked_bytes(const struct fill_counts *counts)
{
    return MAX(counts->bytes - counts->copied - counts->reused, 0);
}

char *staging_progress(const struct stager *stager)
{
    const struct fill_counts *counts = stager->counts;
    double elapsed = clock_steady() - stager->began;
    AUTO_FREE char *moved = size_format(counts->moved);
    AUTO_FREE char *wanted = size_format(counts->wanted);
    AUTO_FREE char *rate = rate_in_words(counts->moved, elapsed);

    if (counts->phase == FILL_LISTING)
        return xformat("still listing %s", stager->set.from);
    if (counts->phase == FILL_QUEUED)
        return xformat("waiting for another job that is copying from %s", stager->set.from);
    return xformat("%s %s of %s at %s/s", counts->phase == FILL_UNPACKING ? "unpacked" : "copied",
                   moved, wanted, rate);
}

char *staging_summary(const struct stager *stager)
{
    const struct fill_counts *counts = stager->counts;
    double elapsed = stager->ended - stager->began;
    AUTO_FREE char *copied = size_format(counts->copied);
    AUTO_FREE char *reused = size_format(counts->reused);
    AUTO_FREE char *linked = size_format(linked_bytes(counts));
    AUTO_FREE char *rate = rate_in_words(counts->copied, elapsed);
    AUTO_FREE char *time = elapsed < 10 ? xformat("%.2fs", elapsed) : duration_format(elapsed);
    AUTO_FREE char *speed = counts->copied ? xformat(" at %s/s", rate) : xstrdup("");

    return xformat("%ld file%s in %s: %s copied%s, %s reused, %s linked", counts->files,
                   plural(counts->files), time, copied, speed, reused, linked);
}

json_t *staging_fact(const struct stager *stager)
{
    const struct fill_counts *counts = stager->counts;
    json_t *fact = json_pack("{sb}", "staged", stager->view != NULL);

    if (!stager->view)
        return fact;
    json_set_long(fact, "files", counts->files);
    json_set_long(fact, "copied", counts->copied);
    json_set_long(fact, "from_peers", counts->from_peers);
    json_set_long(fact, "reused", counts->reused);
    json_set_long(fact, "linked", linked_bytes(counts));
    json_set_double(fact, "seconds", (double)(long)((stager->ended - stager->began) * 1000) / 1000);
    return fact;
}
