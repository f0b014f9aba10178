#include "view/screen.h"

#include <stdio.h>
#include <unistd.h>

#include "base/strbuf.h"
#include "os/file.h"

/* In one write, so that nothing flickers. */
static void send(const char *text, size_t length)
{
    fflush(stdout);
    fd_write_all(STDOUT_FILENO, text, length);
}

void screen_enter(void)
{
    static const char other_screen[] = "\033[?1049h\033[2J";

    send(other_screen, sizeof other_screen - 1);
}

void screen_draw(const struct strvec *lines)
{
    AUTO_STRBUF frame = {0};

    /* Erasing after a line as wide as the screen would take its last character. */
    for (size_t i = 0; i < lines->count; i++)
        strbuf_format(&frame, "\033[%zuH\033[2K%s", i + 1, lines->items[i]);
    strbuf_format(&frame, "\033[%zuH\033[J", lines->count + 1);
    send(frame.data, frame.length);
}

void screen_leave(void)
{
    static const char own_screen[] = "\033[?1049l";

    send(own_screen, sizeof own_screen - 1);
}
