#include "saves/runs.h"

void copy_in_turn(const char *sample, const char *paths)
{
    static int64_t clock = SAMPLE_TIME;
    for (ckpt_bytes rest = ckpt_bytes_of(paths); rest.size;) {
        const char *path = ckpt_arena_text(test_arena(), ckpt_bytes_split(&rest, ' '));
        copy_sample(sample, path);
        set_mtime(path, ++clock);
    }
}

void cut_in_half(const char *path)
{
    cut_file(path, file_size(path) / 2);
}

void expect_latest(const char *arguments, int status, const char *output, const char *complaint)
{
    const char *printed;
    const char *errors;
    int found = run_command(text_of("latest %s", arguments), &printed, &errors);
    REQUIRE(found == status && ckpt_text_is(printed, output) &&
                (complaint ? strstr(errors, complaint) != NULL : !errors[0]),
            "latest %s: expected %d and \"%s\", found %d and \"%s\" with \"%s\"", arguments, status,
            output, found, printed, errors);
}
