#include "transfer/uploading.h"

#include <limits.h>

static ckpt_transfer *last;

void uploading_leave(void)
{
    ckpt_transfer_free(last);
    last = NULL;
    sandbox_leave();
}

static mock *start(const char *name, const char *settings, const char *variable)
{
    char here[PATH_MAX];
    make_folder("bucket");
    mock *server = mock_start(name, settings);
    REQUIRE(realpath(".", here), "no working folder");
    setenv("XDG_STATE_HOME", text_of("%s/state", here), 1);
    setenv(variable, server->url, 1);
    return server;
}

mock *serve_s3(const char *settings)
{
    mock *server = start("s3", settings, "AWS_ENDPOINT_URL");
    setenv("AWS_ACCESS_KEY_ID", "testkey", 1);
    setenv("AWS_SECRET_ACCESS_KEY", "testsecret123", 1);
    return server;
}

mock *serve_gcs(const char *settings)
{
    return start("gcs", settings, "STORAGE_EMULATOR_HOST");
}

static ckpt_transfer **fresh(void)
{
    ckpt_transfer_free(last);
    return &last;
}

static ckpt_transfer *demand(ckpt_error error, int status)
{
    REQUIRE(error == CKPT_OK, "%s", ckpt_error_text(error));
    const char *failure = ckpt_transfer_failure(last);
    REQUIRE(ckpt_transfer_exit_status(last) == status && (failure != NULL) == (status != 0),
            "status %d, not %d: %s\n%s", ckpt_transfer_exit_status(last), status,
            failure ? failure : "", json_of(ckpt_transfer_report(last)));
    return last;
}

const ckpt_transfer *push(const char *target, const char *url, unsigned flags, int status)
{
    return demand(ckpt_push(test_options(), target, url, flags, fresh()), status);
}

const ckpt_transfer *pull(const char *source, const char *folder, unsigned flags, int status)
{
    return demand(ckpt_pull(test_options(), source, folder, flags, fresh()), status);
}

const ckpt_transfer *compare(const char *copy, const char *original, int status)
{
    return demand(ckpt_compare(test_options(), copy, original, fresh()), status);
}

ckpt_transfer *gate(const char *target, const char *destination, int status)
{
    return demand(ckpt_gate(test_options(), target, destination, fresh()), status);
}

void expect_part(const char *text, const char *part)
{
    REQUIRE(text && strstr(text, part), "\"%s\" is not in \"%s\"", part, text ? text : "");
}

void expect_fate(const ckpt_transfer *transfer, const char *path, ckpt_transfer_outcome outcome,
                 const char *says)
{
    const ckpt_transfer_file *file;
    for (size_t i = 0; (file = ckpt_transfer_file_at(transfer, i)); i++)
        if (ckpt_text_is(ckpt_transfer_file_path(file), path))
            break;
    REQUIRE(file, "%s is not in the transfer", path);
    REQUIRE(ckpt_transfer_file_outcome(file) == outcome, "%s is %s, not %s", path,
            ckpt_outcome_name(ckpt_transfer_file_outcome(file)), ckpt_outcome_name(outcome));
    if (says)
        expect_part(ckpt_transfer_file_message(file), says);
}

void expect_equal(const char *a, const char *b)
{
    const char *output;
    REQUIRE(run_shell(text_of("diff -r %s %s", a, b), &output, NULL) == 0, "%s", output);
}

const char *writes(mock *server)
{
    const char *found = "";
    for (ckpt_bytes log = ckpt_bytes_of(mock_log(server)); log.size;) {
        ckpt_bytes rest = ckpt_bytes_split(&log, '\n');
        const char *method = ckpt_arena_text(test_arena(), ckpt_bytes_split(&rest, ' '));
        const char *target = ckpt_arena_text(test_arena(), ckpt_bytes_split(&rest, ' '));
        if ((ckpt_text_is(method, "PUT") || ckpt_text_is(method, "DELETE")) &&
            ckpt_bytes_starts(rest, CKPT_LITERAL("-> 2")))
            found = text_of("%s%s %s\n", found, method, target + strlen("/bucket/"));
    }
    return found;
}

const char *files_in(const char *folder)
{
    const char *output;
    run_shell(text_of("find %s ! -type d -printf '%%P\\n' | LC_ALL=C sort | tr '\\n' ' '", folder),
              &output, NULL);
    return output;
}
