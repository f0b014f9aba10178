#include "client/view/markup.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "client/view/terminal.h"

enum {
    NARROWEST = 3,
    PLUS_MINUS = 0xb1,
    ALPHA = 0x3b1
};

typedef void escaper(struct strbuf *out, const char *text, bool is_numeric);

/* An underscore inside a word marks nothing up, and val_loss is best left readable. */
static void escape_markdown(struct strbuf *out, const char *text, bool is_numeric)
{
    (void)is_numeric;
    for (const char *c = text; *c; c++) {
        bool is_inside = c > text && isalnum((unsigned char)c[-1]) && isalnum((unsigned char)c[1]);
        if (strchr("\\|*`<>[]&~$", *c) || (*c == '_' && !is_inside))
            strbuf_add_char(out, '\\');
        strbuf_add_char(out, *c);
    }
}

/* After the end of a row, LaTeX would take a bracket or a star for its argument. */
static void escape_latex_ascii(struct strbuf *out, const char *c)
{
    static const char signs[] = "\\~^<>|`\"";
    static const char *const names[] = {"textbackslash{}",  "textasciitilde{}", "textasciicircum{}",
                                        "textless{}",       "textgreater{}",    "textbar{}",
                                        "textasciigrave{}", "texttt{\"}"};

    if (strchr(signs, *c))
        strbuf_format(out, "\\%s", names[strchr(signs, *c) - signs]);
    else if (strchr("&%$#_{}", *c))
        strbuf_format(out, "\\%c", *c);
    else if (strchr("[*", *c) || (strchr("-'", *c) && c[1] == *c))
        strbuf_format(out, "{%c}%s", *c, c[1] == *c ? "{}" : "");
    else
        strbuf_add_char(out, *c);
}

/* pdflatex stops at a character that it has no glyph for, so such a one is given by its number. */
static void escape_latex_unicode(struct strbuf *out, const char *c, size_t length, uint32_t code)
{
    static const char *const greek[] = {
        "alpha", "beta",   "gamma",   "delta", "epsilon", "zeta", "eta",  "theta", "iota",
        "kappa", "lambda", "mu",      "nu",    "xi",      NULL,   "pi",   "rho",   "varsigma",
        "sigma", "tau",    "upsilon", "phi",   "chi",     "psi",  "omega"};
    bool is_eth_or_thorn = (code | 0x20) == 0xf0 || (code | 0x20) == 0xfe;

    if (code == PLUS_MINUS)
        strbuf_add_text(out, "$\\pm$");
    else if (code >= 0xc0 && code <= 0xff && !is_eth_or_thorn)
        strbuf_add(out, c, length);
    else if (code - ALPHA < COUNT_OF(greek) && greek[code - ALPHA])
        strbuf_format(out, "$\\%s$", greek[code - ALPHA]);
    else
        strbuf_format(out, "(U+%04X)", code);
}

static void escape_latex(struct strbuf *out, const char *text, bool is_numeric)
{
    uint32_t code;

    for (const char *c = text; *c;) {
        size_t length = utf8_decode(c, strnlen(c, 4), &code);
        if (length > 1)
            escape_latex_unicode(out, c, length, code);
        else if (is_numeric && c == text && *c == '-')
            strbuf_add_text(out, "$-$");
        else
            escape_latex_ascii(out, c);
        c += MAX(length, 1);
    }
}

/* Gives the width of each column. */
static size_t *escape_all(const struct grid *grid, escaper *escape, struct strvec *cells)
{
    size_t *widths = xcalloc(grid->width, sizeof *widths);

    for (size_t i = 0; i < grid->cells.count; i++) {
        AUTO_FREE char *printable = text_printable(grid->cells.items[i]);
        struct strbuf text = {0};
        size_t column = i % grid->width;
        escape(&text, printable, i >= grid->width && grid->is_numeric[column]);
        widths[column] = MAX(MAX(widths[column], NARROWEST), text_width(strbuf_text(&text)));
        strvec_add_owned(cells, strbuf_take(&text));
    }
    return widths;
}

static void print_cells(const struct grid *grid, char *const *cells, const size_t *widths,
                        const char *separator)
{
    for (size_t i = 0; i < grid->width; i++) {
        int blanks = (int)(widths[i] - text_width(cells[i]));
        printf("%s%*s%s%*s", i ? separator : "", grid->is_numeric[i] ? blanks : 0, "", cells[i],
               grid->is_numeric[i] ? 0 : blanks, "");
    }
}

void markup_print_markdown(const struct grid *grid)
{
    AUTO_STRVEC cells = {0};
    AUTO_FREE size_t *widths = escape_all(grid, escape_markdown, &cells);

    for (size_t first = 0; first < cells.count; first += grid->width) {
        fputs("| ", stdout);
        print_cells(grid, cells.items + first, widths, " | ");
        puts(" |");
        for (size_t i = 0; !first && i < grid->width; i++) {
            fputs("| ", stdout);
            for (size_t at = 1; at <= widths[i]; at++)
                putchar(at == widths[i] && grid->is_numeric[i] ? ':' : '-');
            fputs(i + 1 < grid->width ? " " : " |\n", stdout);
        }
    }
}

void markup_print_latex(const struct grid *grid)
{
    AUTO_STRVEC cells = {0};
    AUTO_FREE size_t *widths = escape_all(grid, escape_latex, &cells);

    for (const char *const *rule = WORDS("top", "mid", "bottom"); *rule; rule++)
        printf("\\providecommand{\\%srule}{\\hline}", *rule);
    fputs("%\n\\begin{tabular}{", stdout);
    for (size_t i = 0; i < grid->width; i++)
        putchar(grid->is_numeric[i] ? 'r' : 'l');
    puts("}\n\\toprule");
    for (size_t first = 0; first < cells.count; first += grid->width) {
        print_cells(grid, cells.items + first, widths, " & ");
        puts(first ? " \\\\" : " \\\\\n\\midrule");
    }
    puts("\\bottomrule\n\\end{tabular}");
}
