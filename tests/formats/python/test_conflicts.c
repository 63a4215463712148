#include "digest/hash.h"
#include "site.h"

SUITE(python_conflicts);

typedef struct {
    const char *path, *text; /* a NULL path ends the list */
} module;

static const char *row_of(const char *path, const char *text)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    uint8_t hash[CKPT_HASH_MAX_SIZE] = {0};
    char encoded[44] = "";
    cr_assert(ckpt_hash(CKPT_SHA256, ckpt_bytes_of(text), hash));
    for (size_t i = 0, bit = 0; i + 1 < sizeof encoded; i++, bit += 6)
        encoded[i] = digits[(hash[bit / 8] << 8 | hash[bit / 8 + 1]) >> (10 - bit % 8) & 63];
    write_text(text_of(SITE "/%s", path), text);
    return text_of("%s,sha256=%s,%zu\n", path, encoded, strlen(text));
}

static void install(const char *project, const module *modules)
{
    const char *record = text_of("%s.dist-info/RECORD,,\n", project);
    for (const module *next = modules; next->path; next++)
        record = text_of("%s%s", record, row_of(next->path, next->text));
    write_text(text_of(SITE "/%s.dist-info/RECORD", project), record);
    write_text(text_of(SITE "/%s.dist-info/INSTALLER", project), "pip\n");
    write_text(text_of(SITE "/%s.dist-info/METADATA", project), "Name: any\nVersion: 1\n");
}

Test(python_conflicts, one_flavour_over_another_is_a_warning_and_a_mixture_is_damage)
{
    install("rt_gpu-1", (module[]){{"rt/a.py", "a = 1\n"}, {"rt/b.py", "b = 1\n"}, {0}});
    expect_sound(check(SITE), CKPT_VERIFIED);
    install("rt-1", (module[]){{"rt/a.py", "a = 2\n"}, {"rt/b.py", "b = 2\n"}, {0}});
    EXPECT_WARNING(check(SITE), CKPT_INCONSISTENT, SITE "/rt/a.py",
                   .says = "rt 1 was installed over rt_gpu 1", .next = "pip uninstall -y rt && ");
    write_text(SITE "/rt/b.py", "b = 1\n");
    EXPECT_ERROR(check(SITE), CKPT_INCONSISTENT, SITE "/rt/a.py", .says = "b.py from rt_gpu 1");
}

Test(python_conflicts, namespaces_and_stray_tests_may_be_overwritten)
{
    install("a-1", (module[]){{"ns/__init__.py", "# a\n"}, {"tests/util.py", "# a\n"}, {0}});
    install("b-1", (module[]){{"ns/__init__.py", "# b\n"}, {"tests/util.py", "# b\n"}, {0}});
    write_text(SITE "/ns/__init__.py", "# a\n");
    const ckpt_report *report = check(SITE);
    cr_assert_eq(ckpt_report_exit_status(report), 0);
    cr_assert_null(strstr(json_of(report), "inconsistent"));
}

#define COMPILED "p/m.cpython-311-x86_64-linux-gnu.so"

Test(python_conflicts, an_extension_of_another_version_hides_the_source)
{
    install("p-1",
            (module[]){{"p/__init__.py", "v = 1\n"}, {"p/m.py", "\n"}, {COMPILED, "code"}, {0}});
    expect_sound(check(SITE), CKPT_VERIFIED);
    install("p-2", (module[]){{"p/__init__.py", "v = 2.0\n"}, {"p/m.py", "new = 1\n"}, {0}});
    EXPECT_ERROR(check(SITE), CKPT_INCONSISTENT, SITE "/" COMPILED,
                 .says = "of p 1 is imported in place of m.py of p 2", .next = "rm -- ");
    remove_path(SITE "/p-1.dist-info");
    EXPECT_WARNING(check(SITE), CKPT_LEFTOVER, SITE "/" COMPILED);
    move_path(SITE "/" COMPILED, SITE "/p/m.cpython-310-x86_64-linux-gnu.so");
    expect_sound(check(SITE), CKPT_VERIFIED);
}

Test(python_conflicts, a_folder_of_caches_hides_an_editable_install)
{
    install("kit-1", (module[]){{"__editable___kit_1_finder.py",
                                 "MAPPING: dict[str, str] = {'ns': '/s/ns', 'kit': '/s/kit'}\n"
                                 "NAMESPACES: dict[str, list[str]] = {'ns': []}\n"},
                                {0}});
    make_folder(SITE "/ns/__pycache__");
    expect_sound(check(SITE), CKPT_VERIFIED);
    make_folder(SITE "/kit/sub/__pycache__");
    set_mtime(SITE, SAMPLE_TIME);
    EXPECT_ERROR(check(SITE), CKPT_INCONSISTENT, SITE "/kit", .says = "kit 1", .next = "rm -r -- ");
}
