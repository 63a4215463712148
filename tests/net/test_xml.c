#include "net/xml.h"
#include "support/support.h"

SUITE(xml);

static const ckpt_xml *parse(const char *text)
{
    return ckpt_xml_parse(test_arena(), ckpt_bytes_of(text));
}

Test(xml, elements_and_their_text_are_found)
{
    const ckpt_xml *root =
        parse(" \n<?xml version='1.0'?>  <s:A xmlns:s='x'> <b> 1&amp;<![CDATA[<]]>&#13;</b>"
              "<C><d/></C><b>2</b><n> 18446744073709551615 </n></s:A>");
    uint64_t number;
    cr_assert(ckpt_xml_is(root, "a"));
    cr_assert_str_eq(ckpt_xml_text(root, "b"), " 1&<\r");
    cr_assert_str_eq(ckpt_xml_text(ckpt_xml_child(root, "c"), "d"), "");
    cr_assert_null(ckpt_xml_text(root, "d"));
    cr_assert(ckpt_xml_number(root, "n", &number) && number == UINT64_MAX);
    cr_assert(!ckpt_xml_number(root, "b", &number) && !ckpt_xml_number(NULL, "n", &number));
}

Test(xml, a_cut_document_is_refused)
{
    const char *whole = "<a><b>1</b></a>";
    for (int size = 0; whole[size]; size++)
        cr_assert_null(parse(text_of("%.*s", size, whole)));
}

Test(xml, entities_and_depth_are_refused)
{
    cr_assert_null(parse("<!DOCTYPE a [<!ENTITY e 'x'>]><a>&e;</a>"));
    const char *text = "<a/>";
    for (int depth = 1; depth < 20; depth++, text = text_of("<a>%s</a>", text))
        cr_assert_eq(parse(text) != NULL, depth <= 16);
}

Test(xml, escaped_text_comes_back)
{
    const char *text = "\"a\" <b> &amp; ]]>";
    const char *document = text_of("<a><b>%s</b></a>", ckpt_xml_escape(test_arena(), text));
    cr_assert_str_eq(ckpt_xml_text(parse(document), "b"), text);
}
