/*
 * Typed readers of a run's settings, or of one layer of them. Each row of setting_list.h gives one,
 * such as spec_time(settings), so a misspelt name or a wrong type does not compile. What is unset
 * reads as NULL, 0 or a switch's default.
 *
 * The values stay in a JSON object, as the user typed them, since they are merged in layers and
 * stored.
 */
#pragma once

#include "core/platform.h"

enum setting_trait {
    NO_FLAG = 1,    /* Only in files. */
    FIXED = 2,      /* Part of what the run is, so `resume` cannot change it. */
    WHOLE = 4,      /* Holds for the whole submission, so one listed job cannot have its own. */
    OF_REQUEST = 8, /* Part of what a job asks of a scheduler, as it stands. */
    OF_CODE = 16,   /* Decides what is frozen, so `rerun` cannot change it. */
    NEUTRAL = 32,   /* Cannot change the result of a run that completes. In doubt, leave it off. */
    ON_BY_DEFAULT = 64,
};

enum {
#define SETTING(name, ...) IS_SETTING_##name,
#define DERIVED SETTING
#include "core/setting_list.h"
};

/* A setting's name as a string, for lists of them and for writing one. */
#define KEY(name) _Generic(IS_SETTING_##name, default : #name)
#define SPEC_HAS(settings, name) (json_object_get(settings, KEY(name)) != NULL)

/* 0 if unset or unlimited. */
long settings_seconds(const json_t *settings, const char *key);

/* clang-format off */
#define READER(result, name, value) \
    static inline result spec_##name(const json_t *settings) { return value; }
#define READ_TEXT(name, traits) READER(const char *, name, json_get_text(settings, #name))
#define READ_NUMBER(name, traits) READER(long, name, json_get_long(settings, #name))
#define READ_MAP(name, traits) READER(json_t *, name, json_object_get(settings, #name))
#define READ_SWITCH(name, traits) READER(bool, name, (traits) & ON_BY_DEFAULT \
    ? !json_is_false(json_object_get(settings, #name)) : json_get_bool(settings, #name))
/* These two also have spec_NAME_text: the time as typed, or the command if it is a string. */
#define READ_DURATION(name, traits) READER(long, name, settings_seconds(settings, #name)) \
    READER(const char *, name##_text, json_get_text(settings, #name))
#define READ_COMMAND(name, traits) READ_MAP(name, traits) \
    READER(const char *, name##_text, json_get_text(settings, #name))
/* clang-format on */
#define READ_PATH READ_TEXT
#define READ_HOURS READ_TEXT
#define READ_SIZE READ_TEXT
#define READ_CHOICE READ_TEXT
#define READ_GPUS READ_TEXT
#define READ_SIGNAL READ_TEXT
#define READ_HOSTS READ_TEXT
#define READ_MAIL READ_TEXT
#define READ_POSITIVE READ_NUMBER
#define READ_LARGE READ_NUMBER
#define READ_RANKS READ_MAP
#define READ_WORDS READ_MAP
#define READ_LINES READ_MAP
#define READ_ARGUMENTS READ_MAP
#define READ_OPTIONS READ_MAP
#define READ_ENV READ_MAP
#define READ_PARAMS READ_MAP
#define READ_FORMS READ_MAP
#define READ_CASES READ_MAP
#define READ_PER_HOST READ_MAP
#define READ_CONTAINER READ_MAP
#define READ_DATA READ_MAP
#define READ_METRICS READ_MAP
#define READ_OBJECTIVES READ_MAP
#define READ_STEP READ_MAP

#define SETTING(name, group, type, traits, ...) READ_##type(name, traits)
#define DERIVED(name, type) READ_##type(name, 0)
#include "core/setting_list.h"
