#include "plugins/metrics/event.h"

#include <endian.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

#include "plugins/metrics/protobuf.h"

enum {
    EVENT_TIME = FIXED64(1),
    EVENT_STEP = VARINT(2),
    EVENT_SUMMARY = BYTES(5),
    SUMMARY_VALUE = BYTES(1),
    VALUE_TAG = BYTES(1),
    VALUE_SIMPLE = FIXED32(2),
    VALUE_TENSOR = BYTES(8),
    TENSOR_TYPE = VARINT(1),
    TENSOR_SHAPE = BYTES(2),
    TENSOR_CONTENT = BYTES(4),
    TENSOR_FLOATS = BYTES(5),
    TENSOR_FLOAT = FIXED32(5),
    TENSOR_DOUBLES = BYTES(6),
    TENSOR_DOUBLE = FIXED64(6),
    TYPE_FLOAT = 1,
    TYPE_DOUBLE = 2
};

static double double_in(struct bytes bytes)
{
    union {
        uint64_t bits;
        double value;
    } number;

    memcpy(&number, bytes.at, sizeof number);
    number.bits = le64toh(number.bits);
    return number.value;
}

/* As the decimal that the program most likely had: 0.1, not 0.100000001490116. */
static double float_in(struct bytes bytes)
{
    static const double powers[] = {1,   1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    union {
        uint32_t bits;
        float value;
    } number;

    memcpy(&number, bytes.at, sizeof number);
    number.bits = le32toh(number.bits);
    double exact = number.value;
    for (size_t i = 0; i < COUNT_OF(powers) && fabs(exact) * powers[i] < 1e9; i++) {
        double shorter = (double)(long)(exact * powers[i] + copysign(0.5, exact)) / powers[i];
        if ((float)shorter == number.value)
            return shorter;
    }
    return exact;
}

/* False unless it holds one real number and has no dimensions. */
static bool read_tensor(struct bytes tensor, double *value)
{
    struct bytes content = {0};
    uint64_t type = 0;

    for (struct wire_field field = {0}; take_field(&tensor, &field);) {
        if (field.key == TENSOR_TYPE)
            type = field.number;
        if (field.key == TENSOR_SHAPE && field.bytes.length)
            return false;
        if (field.key == TENSOR_CONTENT || field.key == TENSOR_FLOATS ||
            field.key == TENSOR_FLOAT || field.key == TENSOR_DOUBLES || field.key == TENSOR_DOUBLE)
            content = field.bytes;
    }
    if (!(type == TYPE_FLOAT && content.length == 4) &&
        !(type == TYPE_DOUBLE && content.length == 8))
        return false;
    *value = type == TYPE_FLOAT ? float_in(content) : double_in(content);
    return true;
}

static void read_value(struct metric_row *row, struct bytes message)
{
    struct bytes tag = {0};
    bool is_scalar = false;
    double value = 0;

    for (struct wire_field field = {0}; take_field(&message, &field);) {
        if (field.key == VALUE_TAG) {
            tag = field.bytes;
        } else if (field.key == VALUE_SIMPLE) {
            value = float_in(field.bytes);
            is_scalar = true;
        } else if (field.key == VALUE_TENSOR) {
            is_scalar = read_tensor(field.bytes, &value);
        }
    }
    if (!is_scalar || !tag.length)
        return;
    struct strbuf *name = &metric_row_add(row, "", value)->name;
    strbuf_add(name, tag.at, tag.length);
    /* Lightning's placeholder, which it logs at step 0 each time that it starts. */
    row->count -= value == -1 && strcmp(name->data, "hp_metric") == 0;
}

double event_parse(struct metric_row *row, const void *data, size_t length)
{
    struct bytes event = {data, length};
    double time = 0;
    int64_t step = 0;

    for (struct wire_field field = {0}, member = {0}; take_field(&event, &field);) {
        if (field.key == EVENT_TIME)
            time = double_in(field.bytes);
        if (field.key == EVENT_STEP)
            step = (int64_t)field.number;
        while (field.key == EVENT_SUMMARY && take_field(&field.bytes, &member))
            if (member.key == SUMMARY_VALUE)
                read_value(row, member.bytes);
    }
    if (row->count)
        metric_row_add(row, "step", (double)step);
    return time;
}
