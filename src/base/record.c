#include "base/record.h"

static void read_field(const struct field *field, void *member, json_t *value)
{
    enum field_type type = field->type;
    const char *text = json_string_value(value);
    long number = (long)json_integer_value(value);

    if (type == FIELD_TEXT && text)
        *(const char **)member = text;
    else if (type == FIELD_INT && json_is_integer(value))
        *(int *)member = (int)number;
    else if (type == FIELD_LONG && json_is_integer(value))
        *(long *)member = number;
    else if (type == FIELD_OPTIONAL && json_is_integer(value))
        *(struct optional *)member = (struct optional){true, number};
    else if (type == FIELD_DOUBLE && json_is_number(value))
        *(double *)member = json_number_value(value);
    else if (type == FIELD_BOOL && json_is_boolean(value))
        *(bool *)member = json_is_true(value);
    else if (type == FIELD_WORDS)
        json_add_to_strvec(value, member);
    else if (type == FIELD_RANGES && text)
        ranges_parse(member, text);
    else if (type == FIELD_JSON && value)
        *(json_t **)member = value;
    else if (type == FIELD_NAME && text)
        *(int *)member = MAX(words_find(field->detail, text), 0);
    else if (type == FIELD_RECORD && value)
        record_read(field->detail, member, value);
}

void record_read(const struct field *fields, void *record, const json_t *object)
{
    const char *key;
    json_t *value;

    /* An object has few of the fields, and hashing all their names costs more than comparing. */
    json_object_foreach ((json_t *)object, key, value)
        for (const struct field *field = fields; field->key; field++)
            if (*field->key == *key && strcmp(field->key, key) == 0)
                read_field(field, (char *)record + field->offset, value);
}

void record_scan(const struct field *fields, void *record, struct json_span key,
                 struct json_span value)
{
    const struct field *field = fields;

    while (field->key && !json_span_is(key, field->key))
        field++;
    void *member = (char *)record + field->offset;
    if (field->type == FIELD_INT)
        *(int *)member = (int)json_span_long(value);
    else if (field->type == FIELD_LONG)
        *(long *)member = json_span_long(value);
    else if (field->type == FIELD_DOUBLE)
        *(double *)member = json_span_double(value);
    else if (field->type == FIELD_BOOL)
        *(bool *)member = json_span_is(value, "true");
    int position = field->type == FIELD_NAME ? json_span_find(value, field->detail) : -1;
    if (position >= 0)
        *(int *)member = position;
}

static json_t *value_of(const struct field *field, const void *member)
{
    const struct optional *optional = member;
    AUTO_FREE char *list = field->type == FIELD_RANGES ? ranges_format(member) : NULL;
    AUTO_JSON *nested =
        field->type == FIELD_RECORD ? record_write(field->detail, member, json_object()) : NULL;

    switch (field->type) {
    case FIELD_TEXT:
        return *(char *const *)member ? json_text(*(char *const *)member) : NULL;
    case FIELD_INT:
        return *(const int *)member ? json_integer(*(const int *)member) : NULL;
    case FIELD_LONG:
        return *(const long *)member ? json_integer(*(const long *)member) : NULL;
    case FIELD_OPTIONAL:
        return optional->is_set ? json_integer(optional->value) : NULL;
    case FIELD_DOUBLE:
        return *(const double *)member != 0 ? json_real(*(const double *)member) : NULL;
    case FIELD_BOOL:
        return *(const bool *)member ? json_true() : NULL;
    case FIELD_WORDS:
        return *strvec_words(member) ? json_words(strvec_words(member)) : NULL;
    case FIELD_RANGES:
        return list && *list ? json_text(list) : NULL;
    case FIELD_JSON:
        return json_incref(*(json_t *const *)member);
    case FIELD_NAME:
        return *(const int *)member
                   ? json_text(((const char *const *)field->detail)[*(const int *)member])
                   : NULL;
    default:
        return json_object_size(nested) ? TAKE(nested) : NULL;
    }
}

json_t *record_write(const struct field *fields, const void *record, json_t *object)
{
    for (const struct field *field = fields; field->key; field++) {
        json_t *value = value_of(field, (const char *)record + field->offset);
        if (value)
            json_object_set_new_nocheck(object, field->key, value);
    }
    return object;
}

void record_release(const struct field *fields, void *record)
{
    for (const struct field *field = fields; field->key; field++) {
        void *member = (char *)record + field->offset;
        if (field->type == FIELD_WORDS)
            strvec_free(member);
        else if (field->type == FIELD_RANGES)
            ranges_free(member);
        else if (field->type == FIELD_RECORD)
            record_release(field->detail, member);
    }
}
