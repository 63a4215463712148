#include "pyenv/environment.h"
#include "support/support.h"

SUITE(environment);

static const char *absolute(const char *path)
{
    char here[PATH_MAX];
    cr_assert(realpath(".", here));
    return text_of("%s/%s", here, path);
}

static void set_path(const char *name, const char *path)
{
    cr_assert_not(setenv(name, absolute(path), true));
}

/* An installation whose executable could never start. */
static void install(const char *prefix, const char *library)
{
    write_text(text_of("%s/bin/%s", prefix, library), "");
    make_link(library, text_of("%s/bin/python3", prefix));
    write_text(text_of("%s/lib/%s/os.py", prefix, library), "");
    make_folder(text_of("%s/lib/%s/site-packages", prefix, library));
}

static void start(void)
{
    cr_assert_not(clearenv());
    set_path("HOME", "home");
    set_path("PATH", "base/bin");
    install("base", "python3.11");
    make_folder("base/lib/python3.1");
    make_folder("home/.local/lib/python3.11/site-packages");
}

static void make_venv(const char *shares)
{
    write_text("venv/pyvenv.cfg", text_of("home = %s\ninclude-system-site-packages = %s\n",
                                          absolute("base/bin"), shares));
    make_link(absolute("base/bin/python3"), "venv/bin/python");
    make_folder("venv/lib/python3.11/site-packages");
}

static const char *error_about(const char *python)
{
    ckpt_environment found;
    return ckpt_environment_find(test_arena(), &ckpt_local_store, python, &found);
}

static bool covers(const char *python, const char *path)
{
    ckpt_environment found;
    const char *error = ckpt_environment_find(test_arena(), &ckpt_local_store, python, &found);
    cr_assert_null(error, "%s", error);
    CKPT_EACH (target, &found.targets)
        if (ckpt_text_starts(text_of("%s/", absolute(path)), text_of("%s/", *target)))
            return true;
    return false;
}

Test(environment, is_found_by_path_by_name_and_by_folder)
{
    start();
    const char *spellings[] = {"", "python3.11", "base/bin/python3", "base"};
    for (size_t i = 0; i < CKPT_COUNT(spellings); i++) {
        cr_assert(covers(spellings[i], "base/lib/python3.11/site-packages"));
        cr_assert(covers(spellings[i], "home/.local/lib/python3.11/site-packages"));
        cr_assert_not(covers(spellings[i], "base/lib/python3.1"));
    }
}

Test(environment, says_why_there_is_none)
{
    start();
    cr_assert(strstr(error_about("python2"), "no such interpreter"));
    write_text("wrapper", "#!/bin/sh\n");
    cr_assert(strstr(error_about("./wrapper"), "is a script"));
    write_text("a/b/c/d/python", "");
    cr_assert(strstr(error_about("a/b/c/d/python"), "no Python library"));
    set_path("PATH", "home");
    cr_assert(strstr(error_about(""), "on PATH"));
}

Test(environment, a_venv_sees_the_standard_library_of_its_base_and_no_other_packages)
{
    start();
    make_venv("false");
    cr_assert(covers("venv/bin/python", "venv/lib/python3.11/site-packages"));
    cr_assert(covers("venv/bin/python", "base/lib/python3.11/os.py"));
    cr_assert_not(covers("venv/bin/python", "base/lib/python3.11/site-packages"));
    cr_assert_not(covers("venv/bin/python", "home/.local/lib/python3.11/site-packages"));
}

Test(environment, a_venv_may_share_the_packages_of_its_base)
{
    start();
    make_venv("True");
    cr_assert(covers("venv", "base/lib/python3.11/site-packages"));
    cr_assert(covers("venv", "home/.local/lib/python3.11/site-packages"));
    set_path("PYTHONNOUSERSITE", "1");
    cr_assert_not(covers("venv", "home/.local/lib/python3.11/site-packages"));
}

Test(environment, a_venv_is_found_when_its_interpreter_is_gone_or_a_copy)
{
    start();
    make_venv("false");
    remove_path("base/bin/python3.11");
    cr_assert(covers("venv/bin/python", "venv/lib/python3.11/site-packages"));
    cr_assert(covers("venv/bin/python", "base/lib/python3.11/os.py"));
    remove_path("venv/bin/python");
    write_text("venv/bin/python", "");
    cr_assert(covers("venv/bin/python", "base/lib/python3.11/os.py"));
}

Test(environment, a_venv_that_has_lost_its_base_says_so)
{
    start();
    make_venv("false");
    expect_unrecognised(check("venv"));
    remove_path("base");
    cr_assert_not(ckpt_options_add_rule(test_options(), CKPT_RULE_PYTHON, "venv/bin/python"));
    EXPECT_ERROR(check("venv"), CKPT_MISSING, "venv/bin/python", .says = "base/bin/python3");
}

Test(environment, follows_the_variables_that_python_and_transformers_read)
{
    const char *const cases[][3] = {
        {"UNUSED", "x", "home/.cache/huggingface/modules"},
        {"XDG_CACHE_HOME", "xdg", "xdg/huggingface/modules"},
        {"HF_HOME", "hub", "hub/modules"},
        {"HF_MODULES_CACHE", "code", "code"},
        {"PYTHONPATH", "absent::extra", "extra"},
        {"PYTHONUSERBASE", "user", "user/lib/python3.11/site-packages"},
        {"PYTHONPYCACHEPREFIX", "caches", "caches"},
        {"PYTHONHOME", "moved", "moved/lib/python3.11"},
    };
    start();
    for (size_t i = 0; i < CKPT_COUNT(cases); i++) {
        make_folder(cases[i][2]);
        set_path(cases[i][0], cases[i][1]);
        cr_assert(covers("", cases[i][2]), "%s", cases[i][0]);
    }
}

Test(environment, an_editable_project_brings_its_packages_but_not_its_runs)
{
    start();
    write_text("base/lib/python3.11/site-packages/a.pth",
               text_of("import os\n%s\n", absolute("app")));
    write_text("app/pyproject.toml", "");
    write_text("app/nets/__init__.py", "");
    make_folder("app/runs");
    cr_assert(covers("", "app/nets"));
    cr_assert_not(covers("", "app/runs"));
}

Test(environment, knows_the_layouts_of_debian_and_conda)
{
    const char *const folders[] = {"base/lib/python3/dist-packages",
                                   "base/local/lib/python3.11/dist-packages",
                                   "base/lib64/python3.11/site-packages",
                                   "base/conda-meta",
                                   "base/lib/native",
                                   "base/share"};
    start();
    make_folder("base/envs");
    for (size_t i = 0; i < CKPT_COUNT(folders); i++) {
        make_folder(folders[i]);
        cr_assert(covers("", folders[i]), "%s", folders[i]);
    }
    cr_assert_not(covers("", "base/envs"));
}

Test(environment, looks_behind_the_shims_of_pyenv)
{
    start();
    install("pyenv/versions/3.9.2", "python3.9");
    install("pyenv/versions/3.9.10", "python3.9");
    write_text("pyenv/shims/python3", "#!/bin/sh\n");
    write_text("pyenv/version", "3.9.2\n");
    set_path("PATH", text_of("pyenv/shims:%s", absolute("base/bin")));
    cr_assert(covers("", "pyenv/versions/3.9.2/lib/python3.9"));
    write_text(".python-version", "3.9\n");
    cr_assert(covers("", "pyenv/versions/3.9.10/lib/python3.9"));
    cr_assert_not(setenv("PYENV_VERSION", "system", true));
    cr_assert(covers("", "base/lib/python3.11"));
}

Test(environment, with_a_cache_prefix_only_the_caches_below_it_can_break_an_import)
{
    start();
    const char *library = absolute("base/lib/python3.11");
    const char *used = absolute(text_of("caches%s/model.cpython-311.pyc", library));
    const char *orphan = absolute("caches/gone/model.cpython-311.pyc");
    const char *unused = text_of("%s/__pycache__/model.cpython-311.pyc", library);
    copy_sample("python/good-bytecode/model.py", text_of("%s/model.py", library));
    copy_sample("python/good-bytecode/model.cpython-311.pyc", unused);
    cut_file(unused, 100);
    copy_path(unused, orphan);
    set_path("PYTHONPYCACHEPREFIX", "caches");
    cr_assert_not(ckpt_options_add_rule(test_options(), CKPT_RULE_PYTHON, ""));
    EXPECT_WARNING(check(library), CKPT_TRUNCATED, unused);
    copy_path(unused, used);
    EXPECT_ERROR(check(library), CKPT_TRUNCATED, used, .item = "model");
}
