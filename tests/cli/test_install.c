#include "support/support.h"

SUITE(install);

/* A make of its own, which must not join the one that runs the tests. */
static const char *make(const char *goal)
{
    return text_of(
        "env -u MAKEFLAGS make -s -C '%s' BUILD='%s' PREFIX=/opt/c DESTDIR=\"$PWD/stage\" %s",
        SOURCE_ROOT, BUILD_NAME, goal);
}

static const char *succeed(const char *script)
{
    const char *output;
    const char *errors;
    REQUIRE(run_shell(script, &output, &errors) == 0, "%s\n%s%s", script, output, errors);
    return output;
}

Test(install, a_staged_copy_works_and_can_be_removed)
{
    copy_sample("tensorflow/good-checkpoint", "run");
    succeed(make("install"));
    succeed("stage/opt/c/bin/ckptcheck run && cd stage/opt/c/share && ls man/man1/ckptcheck.1 "
            "man/man3/libckptcheck.3 man/man7/ckptcheck-formats.7 "
            "bash-completion/completions/ckptcheck");
    succeed("grep -x libdir=/opt/c/lib stage/opt/c/lib/pkgconfig/ckptcheck.pc");
    const char *build =
        "export PKG_CONFIG_PATH=stage/opt/c/lib/pkgconfig; ${CC:-cc} " BUILD_FLAGS " '" SOURCE_ROOT
        "/tests/install/client.c' $(pkg-config --cflags --libs "
        "--define-variable=libdir=stage/opt/c/lib "
        "--define-variable=includedir=stage/opt/c/include ckptcheck) $LDFLAGS -o client";
    succeed(build);
    cr_assert_str_eq(succeed("LD_LIBRARY_PATH=stage/opt/c/lib ./client run/ckpt-1"), "verified\n");
    succeed(make("uninstall"));
    cr_assert_str_empty(succeed("find stage ! -type d"));
}

Test(install, the_library_exports_what_the_header_declares)
{
    const char *exported =
        succeed("nm -D --defined-only '" BUILD_ROOT "/libckptcheck.so." CKPT_VERSION
                "' | grep -o 'ckpt_[a-z_0-9]*' | sort");
    const char *declared =
        succeed("cc -E -P '" SOURCE_ROOT "/include/ckptcheck.h' | tr '\\n;' ' \\n' | "
                "grep visibility | grep -o 'ckpt_[a-z_0-9]*(' | tr -d '(' | sort");
    cr_assert(strstr(declared, "ckpt_check\n"));
    cr_assert_str_eq(exported, declared);
}

Test(install, the_tarball_has_what_a_build_and_its_tests_need)
{
    succeed(text_of("env -u MAKEFLAGS make -s -C '%s' BUILD=\"$PWD\" dist", SOURCE_ROOT));
    succeed("tar -xf ckptcheck-" CKPT_VERSION ".tar.gz");
    copy_path("ckptcheck-" CKPT_VERSION "/tests/samples/tensorflow/good-checkpoint", "run");
    expect_artifact(check("run"), "run/ckpt-1", "tf-bundle", CKPT_VERIFIED);
    succeed("env -u MAKEFLAGS make -n -C ckptcheck-" CKPT_VERSION " all install");
}
