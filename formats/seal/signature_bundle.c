#include "seal/signature_bundle.h"

#define FIRST_PREDICATE_TYPE "https://model_signing/Digests/v0.1"

static bool refuse(ckpt_job *job, ckpt_entry *file, ckpt_code code, const char *reason)
{
    ckpt_flag(job, code, ckpt_in(file), "%s", reason);
    return false;
}

/* Other programs call their files *.sig too, and some of those are too large to parse in vain. */
static bool may_be_bundle(ckpt_job *job, ckpt_entry *file)
{
    ckpt_bytes head = ckpt_head(job, file);
    return head.size == file->stat.size || ckpt_bytes_contain(head, "\"mediaType\"") ||
           ckpt_bytes_contain(head, "\"verificationMaterial\"") ||
           ckpt_bytes_contain(head, "\"dsseEnvelope\"");
}

/* Empty unless the member is base64. */
static ckpt_bytes decoded(ckpt_job *job, const ckpt_json *object, const char *key)
{
    const ckpt_json *value = ckpt_json_member(object, key);
    if (!ckpt_json_is(value, CKPT_JSON_STRING))
        return (ckpt_bytes){0};
    uint8_t *bytes = ckpt_arena_alloc(ckpt_scratch(job), value->text.size + 1);
    size_t size;
    return bytes && ckpt_base64_decode(value->text, bytes, value->text.size, &size)
               ? (ckpt_bytes){bytes, size}
               : (ckpt_bytes){0};
}

/* NULL for the releases before 1.1, which hold the key itself. That is never used. */
static const char *hint_of(const ckpt_json *bundle)
{
    const ckpt_json *key =
        ckpt_json_member(ckpt_json_member(bundle, "verificationMaterial"), "publicKey");
    const char *hint = ckpt_json_string_at(key, "hint");
    return hint && hint[0] ? hint : NULL;
}

static const ckpt_key *find_signer(ckpt_job *job, ckpt_entry *file, const char *hint,
                                   ckpt_bytes payload, ckpt_bytes signature)
{
    ckpt_bytes message = ckpt_signed_message(ckpt_scratch(job), payload);
    bool is_known = false;
    CKPT_EACH (key, &ckpt_settings_of(job)->trust->keys) {
        bool is_named = ckpt_text_is(hint, ckpt_key_fingerprint(*key));
        if ((is_named || !hint) && ckpt_key_verifies(*key, message, signature))
            return *key;
        is_known |= is_named;
    }
    if (ckpt_bytes_contain(payload, FIRST_PREDICATE_TYPE))
        refuse(job, file, CKPT_UNSUPPORTED, "it has the layout of model-signing 0.2; sign anew");
    else if (is_known)
        refuse(job, file, CKPT_CHECKSUM, "the signature was altered after the key made it");
    else if (!hint)
        refuse(job, file, CKPT_CHECKSUM, "the signature was made with another key, or altered");
    else
        ckpt_advise(job,
                    ckpt_flag(job, CKPT_CHECKSUM, ckpt_in(file),
                              "it was signed with another key, whose fingerprint is %.64s", hint),
                    "get the signer's public key from a source that you trust");
    return NULL;
}

bool ckpt_read_bundle(ckpt_job *job, ckpt_entry *file, ckpt_statement *statement)
{
    if (ckpt_reject_placeholder(job, file))
        return false;
    if (!may_be_bundle(job, file))
        return refuse(job, file, CKPT_MALFORMED, "it is no Sigstore bundle");
    const ckpt_json *bundle = ckpt_load_json(job, file);
    if (!bundle)
        return false;
    if (!ckpt_json_says(bundle, "mediaType", CKPT_BUNDLE_TYPE))
        return refuse(job, file, CKPT_MALFORMED, "its mediaType is not " CKPT_BUNDLE_TYPE);
    const ckpt_json *envelope = ckpt_json_member(bundle, "dsseEnvelope");
    if (!ckpt_json_says(envelope, "payloadType", CKPT_PAYLOAD_TYPE))
        return refuse(job, file, CKPT_MALFORMED, "its payloadType is not " CKPT_PAYLOAD_TYPE);
    ckpt_bytes payload = decoded(job, envelope, "payload");
    ckpt_bytes signature =
        decoded(job, ckpt_json_first(ckpt_json_member(envelope, "signatures")), "sig");
    if (payload.size == 0 || signature.size == 0)
        return refuse(job, file, CKPT_MALFORMED, "it lacks a payload or a signature in base64");
    bool has_keys = ckpt_settings_of(job)->trust != NULL;
    *statement = (ckpt_statement){
        has_keys ? find_signer(job, file, hint_of(bundle), payload, signature) : NULL};
    return (statement->signer || !has_keys) && ckpt_read_statement(job, file, payload, statement) &&
           !ckpt_interrupted(job);
}
