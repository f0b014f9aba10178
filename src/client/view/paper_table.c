#include "client/view/paper_table.h"

#include "base/text.h"
#include "client/view/markup.h"
#include "client/view/row_value.h"

static void add_name(struct strvec *names, struct grid *grid, const char *group, const char *name)
{
    strvec_format(names, "%s.%s", group, name);
    strvec_add(&grid->cells, name);
}

/* Those of the terminal's table, less what only concerns the running. */
static void choose_usual(const struct row_list *list, const struct columns *columns,
                         struct strvec *names, struct grid *grid)
{
    if (!list->is_of_means)
        add_name(names, grid, "run", "run");
    if (columns->with_name)
        add_name(names, grid, "run", "name");
    if (!list->is_of_means && (row_list_varies(list, ROW_STATE) ||
                               !text_equal(list->columns[ROW_STATE].first, "completed")))
        add_name(names, grid, "run", "state");
    if (columns->with_command)
        add_name(names, grid, "run", "command");
    for (size_t i = 0; i <= columns->count; i++) {
        if (i == columns->first_metric && list->is_of_means)
            add_name(names, grid, "run", "runs");
        if (i < columns->count)
            add_name(names, grid, row_group_keys[list->columns[columns->positions[i]].group],
                     list->columns[columns->positions[i]].name);
    }
}

void paper_table_print(const struct row_list *list, bool as_latex)
{
    AUTO_COLUMNS columns = columns_choose(list);
    AUTO_STRVEC names = {0};
    AUTO_ROW row = {.list = list};
    struct grid grid = {0};

    strvec_add_all(&names, strvec_words(&list->style.names));
    strvec_add_all(&grid.cells, strvec_words(&list->style.names));
    if (!names.count)
        choose_usual(list, &columns, &names, &grid);
    AUTO_FREE bool *is_numeric = grid.is_numeric = xcalloc(names.count, sizeof *is_numeric);
    grid.width = names.count;
    for (size_t i = 0; i < list->count; i++) {
        row_read(&row, i);
        for (size_t column = 0; column < names.count; column++) {
            AUTO_ROW_VALUE value = row_value(&row, names.items[column]);
            is_numeric[column] |= value.kind != VALUE_AS_TYPED && value.origin != OF_CONFIG;
            strvec_add_owned(&grid.cells, value_in_words(&row, &value, true) ?: xstrdup(""));
        }
    }
    (as_latex ? markup_print_latex : markup_print_markdown)(&grid);
    strvec_free(&grid.cells);
    listing_note_unseen(list, &columns, true);
}
