/*
 * The rclone process. Releases before 1.61 cannot listen on a socket file, so it takes a port on
 * loopback and a random password. That, and the remote with its secrets, reach it through the
 * environment, which other users cannot read as they can a command line.
 */
#ifndef CKPT_STORE_REMOTE_RCLONE_SERVER_H
#define CKPT_STORE_REMOTE_RCLONE_SERVER_H

#include "base/process.h"
#include "net/http.h"

/* What requests call the remote. */
#define CKPT_RCLONE_ALIAS "ckptcheck_target:"

/* It starts zeroed. */
typedef struct {
    ckpt_companion process;
    const char *url; /* NULL until it listens */
    const char *authorization;
} ckpt_rclone_server;

/* Returns once it listens. `waiting` may cancel that. Stop it either way. */
CKPT_MUST_USE bool ckpt_rclone_start(ckpt_rclone_server *server, ckpt_arena *arena,
                                     const char *remote, const ckpt_http_settings *waiting,
                                     ckpt_failure *failure);

/* Once it has ended, its port may be anybody's. */
CKPT_MUST_USE bool ckpt_rclone_is_running(const ckpt_rclone_server *server, ckpt_failure *failure);

void ckpt_rclone_stop(ckpt_rclone_server *server);

#endif
