#include "client/view/terminal.h"

#include <string.h>
#include <sys/ioctl.h>
#include <utf8proc.h>

#include "base/text.h"
#include "os/environment.h"

struct terminal terminal_on(int fd)
{
    struct winsize window = {0};
    bool capable = ioctl(fd, TIOCGWINSZ, &window) == 0 && !text_equal(env_own("TERM"), "dumb");

    return (struct terminal){.columns = window.ws_col ? window.ws_col : SIZE_MAX,
                             .rows = window.ws_row ? window.ws_row : SIZE_MAX,
                             .can_redraw = capable,
                             .has_colour = capable && !env_own("NO_COLOR")};
}

bool locale_is_utf8(void)
{
    for (const char *const *name = WORDS("LC_ALL", "LC_CTYPE", "LANG"); *name; name++) {
        const char *locale = env_own(*name);
        if (locale)
            return strcasestr(locale, "utf-8") || strcasestr(locale, "utf8");
    }
    return false;
}

size_t ascii_length(const char *text)
{
    const unsigned char *end = (const unsigned char *)text;

    while (*end >= ' ' && *end <= '~')
        end++;
    return (size_t)((const char *)end - text);
}

/* The width of as much of `text` as fits in `room`; `bytes` receives its length. */
static size_t measure(const char *text, size_t room, size_t *bytes)
{
    size_t width = 0;
    uint32_t code;

    for (*bytes = 0; text[*bytes];) {
        size_t length = utf8_decode(text + *bytes, 4, &code);
        size_t columns = length ? (size_t)utf8proc_charwidth((int32_t)code) : 1;
        if (width + columns > room)
            break;
        width += columns;
        *bytes += MAX(length, 1);
    }
    return width;
}

size_t text_width(const char *text)
{
    size_t bytes = ascii_length(text);

    return text[bytes] ? measure(text, SIZE_MAX, &bytes) : bytes;
}

char *text_fit(const char *text, size_t room)
{
    size_t dots = MIN(room, strlen(".."));
    size_t bytes;

    measure(text, room, &bytes);
    if (!text[bytes])
        return xstrdup(text);
    measure(text, room - dots, &bytes);
    return xformat("%.*s%.*s", (int)bytes, text, (int)dots, "..");
}
