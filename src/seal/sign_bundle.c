#include "seal/sign_bundle.h"

#include <json.h>
#include <openssl/evp.h>

typedef struct {
    ckpt_arena *arena;
    bool has_failed;
} writer;

/* Hands `value` over to `into` and returns it, or NULL. A NULL key appends to an array. */
static json_object *attach(writer *out, json_object *into, const char *key, json_object *value)
{
    if (into && value &&
        (key ? json_object_object_add(into, key, value) : json_object_array_add(into, value)) == 0)
        return value;
    json_object_put(value);
    out->has_failed = true;
    return NULL;
}

static json_object *add_object(writer *out, json_object *into, const char *key)
{
    return attach(out, into, key, json_object_new_object());
}

static json_object *add_array(writer *out, json_object *into, const char *key)
{
    return attach(out, into, key, json_object_new_array());
}

static void add_text(writer *out, json_object *into, const char *key, const char *text)
{
    attach(out, into, key, json_object_new_string(text));
}

static void add_sha256(writer *out, json_object *into, const char *key, const uint8_t *digest)
{
    add_text(out, into, key, ckpt_hex_encode(out->arena, (ckpt_bytes){digest, CKPT_SHA256_SIZE}));
}

static void add_base64(writer *out, json_object *into, const char *key, ckpt_bytes bytes)
{
    bool fits = bytes.size > 0 && bytes.size < INT_MAX / 2;
    uint8_t *text = fits ? ckpt_arena_alloc(out->arena, (bytes.size + 2) / 3 * 4 + 1) : NULL;
    if (text && EVP_EncodeBlock(text, bytes.data, (int)bytes.size) > 0)
        add_text(out, into, key, (const char *)text);
    else
        out->has_failed = true;
}

/* Frees the document. */
static ckpt_bytes finish(writer *out, json_object *document)
{
    const int style = JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE;
    const char *text = out->has_failed ? NULL : json_object_to_json_string_ext(document, style);
    ckpt_bytes bytes = ckpt_bytes_of(text ? ckpt_arena_printf(out->arena, "%s\n", text) : "");
    json_object_put(document);
    return out->arena->state == CKPT_ARENA_OK ? bytes : (ckpt_bytes){0};
}

static void add_subject(writer *out, json_object *statement, const ckpt_signed_files *manifest)
{
    ckpt_buffer digests = {0};
    CKPT_EACH (file, &manifest->resources)
        ckpt_buffer_append(out->arena, &digests, (ckpt_bytes){file->sha256, CKPT_SHA256_SIZE});
    uint8_t root[CKPT_HASH_MAX_SIZE] = {0};
    out->has_failed |= !ckpt_hash(CKPT_SHA256, ckpt_buffer_bytes(&digests), root);
    json_object *subject = add_object(out, add_array(out, statement, "subject"), NULL);
    add_text(out, subject, "name", manifest->subject);
    add_sha256(out, add_object(out, subject, "digest"), "sha256", root);
}

static ckpt_bytes write_statement(writer *out, const ckpt_signed_files *manifest)
{
    json_object *statement = json_object_new_object();
    add_text(out, statement, "_type", CKPT_STATEMENT_TYPE);
    add_subject(out, statement, manifest);
    add_text(out, statement, "predicateType", CKPT_PREDICATE_TYPE);
    json_object *predicate = add_object(out, statement, "predicate");
    json_object *settings = add_object(out, predicate, "serialization");
    add_text(out, settings, "method", "files");
    add_text(out, settings, "hash_type", "sha256");
    attach(out, settings, "allow_symlinks", json_object_new_boolean(manifest->has_links));
    json_object *ignored =
        manifest->ignored.count ? add_array(out, settings, "ignore_paths") : NULL;
    CKPT_EACH (path, &manifest->ignored)
        add_text(out, ignored, NULL, *path);
    json_object *resources = add_array(out, predicate, "resources");
    CKPT_EACH (file, &manifest->resources) {
        json_object *resource = add_object(out, resources, NULL);
        add_text(out, resource, "name", file->path);
        add_text(out, resource, "algorithm", "sha256");
        add_sha256(out, resource, "digest", file->sha256);
    }
    return finish(out, statement);
}

ckpt_bytes ckpt_write_bundle(ckpt_arena *arena, const ckpt_key *key,
                             const ckpt_signed_files *manifest)
{
    writer out = {arena};
    ckpt_bytes payload = write_statement(&out, manifest);
    json_object *bundle = json_object_new_object();
    add_text(&out, bundle, "mediaType", CKPT_BUNDLE_TYPE);
    json_object *material = add_object(&out, bundle, "verificationMaterial");
    add_text(&out, add_object(&out, material, "publicKey"), "hint", ckpt_key_fingerprint(key));
    add_array(&out, material, "tlogEntries");
    json_object *envelope = add_object(&out, bundle, "dsseEnvelope");
    add_base64(&out, envelope, "payload", payload);
    add_text(&out, envelope, "payloadType", CKPT_PAYLOAD_TYPE);
    json_object *signature = add_object(&out, add_array(&out, envelope, "signatures"), NULL);
    add_base64(&out, signature, "sig",
               ckpt_key_sign(key, arena, ckpt_signed_message(arena, payload)));
    add_text(&out, signature, "keyid", "");
    return finish(&out, bundle);
}
