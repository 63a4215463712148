#include "store/remote/rclone/server.h"

#include <errno.h>
#include <openssl/rand.h>
#include <unistd.h>

#include "base/system.h"
#include "base/text.h"
#include "net/encoding.h"
#include "store/remote/rclone/rclone.h"

#define USER "ckptcheck"
#define LONGEST_START (60 * CKPT_SECOND)
#define NAP (5 * CKPT_MILLISECOND)

enum { PASSWORD_SIZE = 24, LOG_SIZE = 8192 };

/* Any flag can be set by a variable. These would open the server, hide its port, or hide files. */
static const char *const unwanted[] = {
    "RCLONE_RC=*",      "RCLONE_RC_*",        "RCLONE_METRICS_*",     "RCLONE_LOG_*",
    "RCLONE_*_LOG=*",   "RCLONE_SYSLOG*",     "RCLONE_QUIET=*",       "RCLONE_VERBOSE=*",
    "RCLONE_DUMP*",     "RCLONE_PROGRESS*",   "RCLONE_INCLUDE*",      "RCLONE_EXCLUDE*",
    "RCLONE_FILTER*",   "RCLONE_FILES_FROM*", "RCLONE_HASH_FILTER=*", "RCLONE_METADATA_*",
    "RCLONE_M??_AGE=*", "RCLONE_M??_SIZE=*",  "RCLONE_MAX_DEPTH=*",   NULL};

static const char *const *variables_for(ckpt_arena *arena, const char *remote, const char *password)
{
    const char *const ours[] = {
        ("RCLONE_RC_USER=" USER), ckpt_arena_printf(arena, "RCLONE_RC_PASS=%s", password),
        "RCLONE_CONFIG_CKPTCHECK_TARGET_TYPE=alias",
        ckpt_arena_printf(arena, "RCLONE_CONFIG_CKPTCHECK_TARGET_REMOTE=%s", remote), NULL};
    ckpt_strings all = {0};
    for (char **setting = environ; setting && *setting; setting++)
        if (ckpt_text_matches_any(*setting, unwanted))
            (void)CKPT_PUSH(
                arena, &all,
                ckpt_arena_printf(arena, "%.*s", (int)strcspn(*setting, "="), *setting));
    for (size_t i = 0; i < CKPT_COUNT(ours); i++)
        (void)CKPT_PUSH(arena, &all, ours[i]);
    return all.items;
}

static bool explain_end(ckpt_arena *arena, ckpt_bytes log, ckpt_failure *failure)
{
    log = ckpt_bytes_trim(log);
    const uint8_t *line_break = log.size ? memrchr(log.data, '\n', log.size) : NULL;
    const char *words =
        ckpt_arena_text(arena, ckpt_bytes_after(log, line_break ? line_break + 1 - log.data : 0));
    if (ckpt_text_ends(words, "rclone: not found") || ckpt_text_ends(words, "command not found"))
        return ckpt_failure_set(failure, ENOEXEC, "rclone is not installed, or not on PATH");
    return ckpt_failure_set(failure, EIO, "rclone did not start: %.300s", words);
}

static bool await_port(ckpt_rclone_server *server, ckpt_arena *arena,
                       const ckpt_http_settings *waiting, ckpt_failure *failure)
{
    uint8_t buffer[LOG_SIZE];
    for (int64_t end = ckpt_steady_clock() + LONGEST_START; ckpt_steady_clock() < end;) {
        bool has_ended = ckpt_companion_has_ended(&server->process, NAP);
        ckpt_bytes log = ckpt_companion_log(&server->process, buffer, sizeof buffer);
        unsigned port = ckpt_rclone_port_in(log);
        if (has_ended)
            return explain_end(arena, log, failure);
        if (port) {
            server->url = ckpt_arena_printf(arena, "http://127.0.0.1:%u", port);
            return true;
        }
        if (waiting->goes_on && !waiting->goes_on(waiting->context))
            return ckpt_failure_set(failure, ECANCELED, "cancelled");
    }
    return ckpt_failure_set(failure, ETIMEDOUT, "rclone did not start within a minute");
}

bool ckpt_rclone_start(ckpt_rclone_server *server, ckpt_arena *arena, const char *remote,
                       const ckpt_http_settings *waiting, ckpt_failure *failure)
{
    /* Times from the listing spare a request for each file. Longer outages are ours to wait out. */
    static const char *const words[] = {"rclone",
                                        "rcd",
                                        "--rc-serve",
                                        "--rc-addr=127.0.0.1:0",
                                        "--ask-password=false",
                                        "--use-server-modtime",
                                        "--low-level-retries=3",
                                        NULL};
    uint8_t random[PASSWORD_SIZE];
    if (RAND_bytes(random, sizeof random) != 1)
        return ckpt_failure_set(failure, EIO, "there are no random bytes for rclone's password");
    const char *password = ckpt_hex_encode(arena, (ckpt_bytes){random, sizeof random});
    const char *login = ckpt_arena_printf(arena, USER ":%s", password);
    server->authorization =
        ckpt_arena_printf(arena, "Basic %s", ckpt_base64_encode(arena, ckpt_bytes_of(login)));
    const char *const *variables = variables_for(arena, remote, password);
    if (arena->state != CKPT_ARENA_OK)
        return ckpt_failure_no_memory(failure);
    int error = ckpt_companion_start(&server->process, arena, words, variables);
    if (error)
        return ckpt_failure_set(failure, error == ENOMEM ? ENOMEM : EIO, "rclone did not start: %s",
                                ckpt_errno_text(error).text);
    return await_port(server, arena, waiting, failure);
}

bool ckpt_rclone_is_running(const ckpt_rclone_server *server, ckpt_failure *failure)
{
    return !ckpt_companion_has_ended(&server->process, 0) ||
           ckpt_failure_set(failure, EIO, "rclone has ended");
}

void ckpt_rclone_stop(ckpt_rclone_server *server)
{
    ckpt_companion_stop(&server->process);
}
