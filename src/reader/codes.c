/* The words of the contract. A code is never renamed or reused. */
#include "reader/job.h"

static const struct {
    const char *name;
    ckpt_severity severity;
    const char *remedy;
    bool spoils; /* as a warning, it makes an artifact unusable although its bytes are whole */
} codes[] = {
    [CKPT_TRUNCATED] = {"truncated", CKPT_ERROR, "copy, download or save it again"},
    [CKPT_CHECKSUM] = {"checksum", CKPT_ERROR, "restore it from another copy"},
    [CKPT_MALFORMED] = {"malformed", CKPT_ERROR, "restore it from another copy"},
    [CKPT_MISSING] = {"missing", CKPT_ERROR, "copy or download what is missing"},
    [CKPT_PLACEHOLDER] = {"placeholder", CKPT_ERROR, "download the real file"},
    [CKPT_INCONSISTENT] = {"inconsistent", CKPT_ERROR, "take all of its files from one save"},
    [CKPT_UNFINISHED] = {"unfinished", CKPT_ERROR, "wait for the writer, or save it again"},
    [CKPT_NAN] = {"nan", CKPT_WARNING, .spoils = true},
    [CKPT_INF] = {"inf", CKPT_WARNING, .spoils = true},
    [CKPT_ZEROS] = {"zeros", CKPT_WARNING, "compare it with another copy", .spoils = true},
    [CKPT_UNGATHERED] = {"ungathered", CKPT_WARNING, .spoils = true},
    [CKPT_SHRUNK] = {"shrunk", CKPT_WARNING, .spoils = true},
    [CKPT_MODIFIED] = {"modified", CKPT_WARNING},
    [CKPT_LEFTOVER] = {"leftover", CKPT_WARNING},
    [CKPT_TRAILING] = {"trailing", CKPT_WARNING},
    [CKPT_UNSUPPORTED] = {"unsupported", CKPT_WARNING},
    [CKPT_STALE] = {"stale", CKPT_NOTE},
    [CKPT_ROTATED] = {"rotated", CKPT_NOTE},
    [CKPT_REMARK] = {"remark", CKPT_NOTE},
    [CKPT_UNREADABLE] = {"unreadable", CKPT_TROUBLE},
    [CKPT_LIMIT] = {"limit", CKPT_TROUBLE},
    [CKPT_CHANGING] = {"changing", CKPT_TROUBLE, "check again when the writer has finished"},
    [CKPT_SECRET] = {"secret", CKPT_WARNING},
    [CKPT_UNRECOGNISED] = {"unrecognised", CKPT_NOTE},
    [CKPT_OUTLIER] = {"outlier", CKPT_WARNING,
                      "compare it with another copy, or use an earlier save", .spoils = true},
    [CKPT_BLANK] = {"blank", CKPT_WARNING},
};

const char *ckpt_code_name(ckpt_code code)
{
    return (size_t)code < CKPT_COUNT(codes) ? codes[code].name : NULL;
}

ckpt_severity ckpt_code_severity(ckpt_code code)
{
    return codes[code].severity;
}

bool ckpt_code_spoils(ckpt_code code)
{
    return codes[code].spoils;
}

const char *ckpt_code_remedy(ckpt_code code)
{
    return codes[code].remedy;
}

const char *ckpt_status_name(ckpt_status status)
{
    static const char *const names[] = {"verified", "wellformed", "damaged", "unchecked"};
    return (size_t)status < CKPT_COUNT(names) ? names[status] : NULL;
}

const char *ckpt_severity_name(ckpt_severity severity)
{
    static const char *const names[] = {"note", "warning", "trouble", "error"};
    return (size_t)severity < CKPT_COUNT(names) ? names[severity] : NULL;
}

const char *ckpt_usability_name(ckpt_usability usability)
{
    static const char *const names[] = {"usable", "unusable", "in progress", "undecided"};
    return (size_t)usability < CKPT_COUNT(names) ? names[usability] : NULL;
}

const char *ckpt_error_text(ckpt_error error)
{
    static const char *const texts[] = {
        [CKPT_OK] = "no error",
        [CKPT_ERROR_MEMORY] = "out of memory",
        [CKPT_ERROR_ARGUMENT] = "invalid argument",
        [CKPT_ERROR_CANCELLED] = "cancelled",
        [CKPT_ERROR_OUTPUT] = "the report could not be written",
    };
    return (size_t)error < CKPT_COUNT(texts) ? texts[error] : NULL;
}

const char *ckpt_version(void)
{
    return CKPT_VERSION;
}
