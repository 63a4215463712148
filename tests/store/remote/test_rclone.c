/* Against a stand-in for rclone; tests/interop/remote has the real one. */
#include <limits.h>
#include <sys/stat.h>

#include "base/system.h"
#include "store/remote/rclone/rclone.h"
#include "support/mock.h"

SUITE(rclone);

#define DATA "ckpt-2.data-00000-of-00001"

static void install(const char *script)
{
    char here[PATH_MAX];
    mock_isolate();
    write_text("bin/rclone", text_of("#!/bin/sh\n%s\n", script));
    cr_assert(chmod("bin/rclone", 0755) == 0 && realpath("bin", here));
    setenv("PATH", text_of("%s:%s", here, getenv("PATH")), 1);
}

static void serve_run(void)
{
    copy_sample("tensorflow/good-checkpoint", "far/run");
    install(text_of("exec python3 -BES %s/tests/mocks/rclone.py \"$@\"", SOURCE_ROOT));
}

static const char *said_by(const char *arguments, int status)
{
    const char *output, *errors;
    int got = run_command(arguments, &output, &errors);
    REQUIRE(got == status, "%s: %d\n%s%s", arguments, got, output, errors);
    return text_of("%s%s", output, errors);
}

/* One that nobody has waited for yet counts as gone. */
static bool rclone_is_gone(void)
{
    return run_shell("! grep -s '^State:.[^Z]' /proc/$(cat rclone.pid)/status", NULL, NULL) == 0;
}

Test(rclone, reads_its_urls_and_hides_their_secrets)
{
    static const char *const cases[][3] = {
        {"rclone:r:a/b", "r:|a/b", "rclone:r:a/b"},
        {"rclone:r:/a", "r:/|a", "rclone:r:/a"},
        {"rclone:r:", "r:.|", "rclone:r:."},
        {"rclone:r:./a:b", "r:.|a:b", "rclone:r:./a:b"},
        {"rclone:r:.hidden", "r:|.hidden", "rclone:r:.hidden"},
        {"rclone::sftp,pass='x:''y',key_file=k,on:a", ":sftp,pass='x:''y',key_file=k,on:|a",
         "rclone::sftp,key_file=k,on:a"},
        {"rclone::webdav,url=\"http://u:p@h\":a", ":webdav,url=\"http://u:p@h\":|a",
         "rclone::webdav:a"},
        {"rclone:r,pass='x:a", NULL, "rclone:r"},
        {"rclone:r", NULL, "rclone:r"},
        {"rclone://r/a", NULL, "rclone://r/a"},
    };
    for (size_t i = 0; i < CKPT_COUNT(cases); i++) {
        ckpt_rclone_address at;
        cr_assert(ckpt_is_url(cases[i][0]));
        cr_assert_eq(ckpt_rclone_parse_url(test_arena(), cases[i][0], &at), cases[i][1] != NULL);
        if (cases[i][1])
            cr_assert_str_eq(text_of("%s%s|%s", at.remote, at.top, at.key), cases[i][1]);
        cr_assert_str_eq(ckpt_rclone_shown(test_arena(), cases[i][0]), cases[i][2]);
    }
}

Test(rclone, finds_damage_and_the_save_before_it)
{
    serve_run();
    expect_sound(check("rclone:far:run/ckpt-2"), CKPT_VERIFIED);
    cr_assert(rclone_is_gone());
    flip_bit("far/run/" DATA, 100);
    EXPECT_ERROR(check("rclone:far:run"), CKPT_CHECKSUM, "rclone:far:run/" DATA);
    const char *said = said_by("latest rclone:far,pass=hush:run", 0);
    cr_assert(ckpt_text_starts(said, "rclone:far:run/ckpt-1\n") && !strstr(said, "hush"), "%s",
              said);
}

Test(rclone, an_absolute_path_is_another_place_than_a_relative_one)
{
    serve_run();
    write_text("far/root/run/x.pt", "");
    const char *said = said_by("rclone:far:run rclone:far:/run", 1);
    cr_assert(strstr(said, "rclone:far:/run/x.pt") && strstr(said, "2 verified"), "%s", said);
}

Test(rclone, serves_as_a_copy)
{
    serve_run();
    copy_path("far/run", "run");
    said_by("--against run rclone:far:run", 0);
    flip_bit("run/" DATA, 100);
    said_by("repair run --from rclone:far:run", 0);
    flip_bit("far/run/" DATA, 100);
    cr_assert(strstr(said_by("gate run --confirm rclone:far:run -- true", 1), "other bytes"));
}

Test(rclone, keeps_secrets_out_of_its_words_and_the_users_server_flags_out_of_its_variables)
{
    serve_run();
    setenv("RCLONE_RC_NO_AUTH", "true", 1);
    setenv("RCLONE_EXCLUDE", "*.index", 1);
    setenv("RCLONE_CONFIG", "mine.conf", 1);
    setenv("http_proxy", "http://127.0.0.1:1", 1);
    said_by("rclone:far,pass=hush:run", 0);
    const char *seen = (const char *)read_file("rclone.json").data;
    const char *variables = strstr(seen, "\"variables\"");
    cr_assert(strstr(seen, "hush") > variables && strstr(seen, "mine.conf") &&
                  !strstr(seen, "NO_AUTH") && !strstr(seen, "EXCLUDE"),
              "%s", seen);
}

Test(rclone, tells_why_it_cannot_read)
{
    serve_run();
    cr_assert(strstr(said_by("rclone:typo:run", 2), "didn't find section"));
    cr_assert(strstr(said_by("rclone:far:other", 2), "no such object"));
    write_text("rclone.faults", "'match=^GET' status=500 times=2 "
                                "'body={\"error\": \"dial tcp: connection refused\"}'\n");
    expect_sound(check("rclone:far:run/ckpt-2"), CKPT_VERIFIED);
    write_text("rclone.faults", "'match=^GET' status=404 times=all\n");
    cr_assert(strstr(said_by("rclone:far:run", 2), "could not open it"));
    install("echo 'Failed to load config file' >&2; exit 1");
    cr_assert(strstr(said_by("rclone:far:run", 2), "did not start: Failed to load config file"));
    const char *output;
    cr_assert_eq(
        run_shell("C=$(command -v ckptcheck); PATH=/nonexistent $C rclone:far:run", &output, NULL),
        2);
    cr_assert(strstr(output, "rclone is not installed"), "%s", output);
}

Test(rclone, needs_no_right_to_list_above_the_target_but_does_within)
{
    static const char refusal[] = "status=500 times=all 'body={\"error\": \"out of scope\"}'";
    serve_run();
    write_text("rclone.faults", text_of("'match=/list.*remote=&' %s\n", refusal));
    expect_sound(check("rclone:far:run/ckpt-2"), CKPT_VERIFIED);
    write_text("rclone.faults", text_of("'match=/list.*remote=run&' %s\n", refusal));
    EXPECT_TROUBLE(check("rclone:far:run"), CKPT_UNREADABLE, "rclone:far:run",
                   .says = "out of scope");
}

Test(rclone, notices_a_file_that_is_replaced_meanwhile)
{
    serve_run();
    copy_path("far/run/" DATA, "new");
    set_mtime("new", SAMPLE_TIME + 5);
    write_text("rclone.faults", "'match=^GET .*" DATA "' 'first=move new far/run/" DATA "'\n");
    cr_assert(strstr(said_by("rclone:far:run/ckpt-2", 2), "changing"));
}

static bool rclone_goes(void)
{
    for (int i = 0; i < 3000 && !rclone_is_gone(); i++)
        ckpt_sleep(10 * CKPT_MILLISECOND);
    return rclone_is_gone();
}

Test(rclone, ends_when_the_command_is_killed)
{
    serve_run();
    write_text("waiting", "");
    write_text("rclone.faults", "stall=-1 'first=move waiting stalled'\n");
    cr_assert_eq(run_shell("ckptcheck rclone:far:run & "
                           "while [ ! -e stalled ] && kill -0 $!; do sleep .02; done; "
                           "kill -KILL $!; wait $!",
                           NULL, NULL),
                 137);
    cr_assert(rclone_goes());
}

static void *stat_index(void *context)
{
    ckpt_service *service = context;
    bool is_found = service->stat(service, test_arena(), "run/ckpt-2.index", &(ckpt_object){0},
                                  &(ckpt_failure){0});
    return is_found ? service : NULL;
}

Test(rclone, outlives_the_thread_that_started_it)
{
    serve_run();
    const char *key;
    ckpt_service *service =
        ckpt_service_open("rclone:far:", &(ckpt_service_settings){0}, &key, &(ckpt_failure){0});
    pthread_t thread;
    void *result = NULL;
    cr_assert(service && pthread_create(&thread, NULL, stat_index, service) == 0 &&
              pthread_join(thread, &result) == 0 && result);
    cr_assert(stat_index(service) && !rclone_is_gone());
    ckpt_service_free(service);
    cr_assert(rclone_is_gone());
}

Test(rclone, other_schemes_name_its_spelling)
{
    static const char *const urls[] = {"az://c/x", "abfs://c@a/x", "sftp://u:hush@h/x",
                                       "hdfs://n/x"};
    for (size_t i = 0; i < CKPT_COUNT(urls); i++) {
        const char *said = said_by(urls[i], 2);
        cr_assert(strstr(said, "rclone:REMOTE:PATH") && !strstr(said, "hush"), "%s", said);
    }
}
