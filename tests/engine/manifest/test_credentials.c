#include "engine/manifest/credentials.h"
#include "support/support.h"

SUITE(credentials);

static bool gives_key(const char *command)
{
    REQUIRE(run_shell(text_of("{ %s; } >made", command), NULL, NULL) == 0, "%s fails", command);
    ckpt_bytes content = read_file("made");
    return ckpt_holds_private_key((uint8_t *)content.data, content.size);
}

static void make_key_and_certificate(void)
{
    cr_assert_eq(run_shell("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "
                           "-subj /CN=test -keyout key -out certificate",
                           NULL, NULL),
                 0);
}

Test(credentials, a_private_key_is_known_however_it_is_saved)
{
    static const char *const commands[] = {
        "cat key",
        "cat certificate key",
        "openssl ec -in key",
        "openssl ec -in key -aes128 -passout pass:word",
        "openssl pkey -in key -aes128 -passout pass:word",
        "openssl pkey -in key -outform DER",
        "openssl genpkey -algorithm ed25519",
        "openssl genpkey -algorithm ed25519 -outform DER",
        "openssl genpkey -algorithm RSA -pkeyopt rsa_keygen_bits:1024 -outform DER",
        "openssl pkcs12 -export -inkey key -in certificate -passout pass:word",
        "printf '\\357\\273\\277'; sed 's/$/\\r/' key",
        "iconv -t UTF-16 key",
        "echo 'tls:'; sed 's/^/    /' key",
        "printf '{\"private_key\": \"'; sed 's/$/\\\\n/' key | tr -d '\\n'; echo '\"}'",
    };
    make_key_and_certificate();
    for (size_t i = 0; i < CKPT_COUNT(commands); i++)
        cr_expect(gives_key(commands[i]), "%s", commands[i]);
}

Test(credentials, what_is_public_or_only_speaks_of_keys_is_none)
{
    static const char *const commands[] = {
        "cat certificate",
        "openssl x509 -in certificate -outform DER",
        "openssl pkey -in key -pubout",
        "openssl pkey -in key -pubout -outform DER",
        "head -1 key; echo '(paste yours here)'; tail -1 key",
    };
    make_key_and_certificate();
    for (size_t i = 0; i < CKPT_COUNT(commands); i++)
        cr_expect(!gives_key(commands[i]), "%s", commands[i]);
}

Test(credentials, names)
{
    static const char *const private[] = {
        ".env",     "run/.env.local",     "run/prod.env",
        "a/.netrc", "a/.aws/credentials", ".cache/huggingface/token"};
    static const char *const public[] = {"run/.env.example", "example.env", ".env.d/notes.txt",
                                         ".env/pyvenv.cfg",  "run/token",   "run/config.json",
                                         "id_rsa.pub"};
    for (size_t i = 0; i < CKPT_COUNT(private); i++)
        cr_expect(ckpt_names_credentials(private[i]), "%s", private[i]);
    for (size_t i = 0; i < CKPT_COUNT(public); i++)
        cr_expect(!ckpt_names_credentials(public[i]), "%s", public[i]);
}
