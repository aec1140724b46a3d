import sys

import pytest

from kerascrf.data import read
from kerascrf.errors import KerasCRFError

WEBANNO = "#FORMAT=WebAnno TSV 3.3\n{}\n\n\n#Text={}\n{}\n"
NAMED_ENTITY = "#T_SP=de.tudarmstadt.ukp.dkpro.core.api.ner.type.NamedEntity|identifier|value"
POS = "#T_SP=de.tudarmstadt.ukp.dkpro.core.api.lexmorph.type.pos.POS|PosValue"


def shown(corpus):
    return [" ".join(map("/".join, zip(s.tokens, s.labels, strict=True))) for s in corpus.sentences]


def brat(folder, name, text, *annotations):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / f"{name}.txt").write_bytes(text.encode())
    (folder / f"{name}.ann").write_text("".join(f"{line}\n" for line in annotations), "utf-8")


def test_brat_is_read_by_either_file_and_keeps_its_text_exactly(tmp_path):
    text = "Hi\r\nAda\r\nRao left"
    brat(tmp_path, "a", text, "T1\tPER 4 7;9 12\tAda Rao", "A1\tSure T1", "#1\tAnnotatorNotes T1\thm")
    for name in ("a.ann", "a.txt"):
        corpus = read(tmp_path / name)
        assert shown(corpus) == ["Hi/O Ada/B-PER Rao/I-PER left/O"]
        assert corpus.sentences[0].text == text and not corpus.problems and "2 lines skipped" in corpus.summary()


def test_a_brat_folder_gives_documents_and_names_the_file_of_each_problem(tmp_path):
    brat(tmp_path, "a", "left and right lung", "T1\tPART 0 4;15 19\tleft lung")
    brat(tmp_path, "more/b", "Nothing")
    corpus = read(tmp_path)
    assert shown(corpus) == ["left/B-PART and/O right/O lung/B-PART", "Nothing/O"]
    assert [s.document for s in corpus.sentences] == [1, 2]
    assert sorted(corpus.locate(x).split(":")[0] for x in corpus.problems) == [
        f"{tmp_path / name}, line 1" for name in ("a.ann", "more/b.ann")
    ]
    brat(tmp_path, "c", "Ada", "T1\tPER 0 3\tAda", "T2 oops")
    with pytest.raises(KerasCRFError, match=r"c\.ann, line 2: 'T2 oops' is no annotation"):
        read(tmp_path)


def test_brat_annotations_without_their_text_are_refused(refusal):
    assert "keeps the text of these spans in a.txt" in refusal("T1\tPER 0 3\tAda\n", name="a.ann")


def test_pubtator_skips_relations_and_counts_articles_as_documents(load):
    article = "{0}|t|Rust.\n{0}|a|Leaf rust\n{0}\t6\t15\tLeaf rust\tDisease\tD1|D2\tLeaf|rust\n{0}\tCID\tD1\tD2\n\n"
    corpus = load(article.format(1) + article.format(2))
    assert shown(corpus) == ["Rust/O ./O Leaf/B-Disease rust/I-Disease"] * 2
    assert [(s.line, s.document, s.text) for s in corpus.sentences] == [
        (1, 1, "Rust. Leaf rust"),
        (6, 2, "Rust. Leaf rust"),
    ]


def test_rasa_s_yaml_in_each_of_its_notations(load):
    corpus = load(
        """version: "3.1"
nlu:
- intent: travel
  examples: |
    - to [NYC](city:New York) or [Oslo]{"entity": "city", "role": "to"}
    - [Lima][{"entity": "city"}, {"entity": "bean"}] [sic]
- synonym: New York
  examples: |
    - NYC
- intent: greet
  examples:
  - text: |
      hi [Ada](name)
    metadata: {mood: good}
"""
    )
    assert shown(corpus) == ["to/O NYC/B-city or/O Oslo/B-city", "Lima/B-city [/O sic/O ]/O", "hi/O Ada/B-name"]
    assert [(s.line, s.text) for s in corpus.sentences] == [(5, "to NYC or Oslo"), (6, "Lima [sic]"), (12, "hi Ada")]
    assert [(problem.line, problem.kind) for problem in corpus.problems] == [(6, "several labels")]


def test_rasa_s_markdown_and_broken_yaml(tagged, refusal):
    assert tagged("## intent:go\n- to [Oslo](city) <!-- new -->\n\n## lookup:city\n- Lima\n") == ["to/O Oslo/B-city"]
    assert "line 3: the YAML is broken" in refusal("nlu:\n- intent: a\n examples: x\n")


def test_webanno_s_escapes_subtokens_stacks_and_emoji(load):
    rows = [
        "1-1\t0-2\t😀\t_\t_",
        "1-2\t3-7\tA\\_B1\t*[1]|*[2]\tOrg\\_x[1]|PER[2]",
        "1-3\t8-10\tCo\t*[1]\tOrg\\_x[1]",
        "1-4\t11-20\tParisians\t_\t_",
        "1-4.1\t11-16\tParis\t*\tLOC",
        "1-5\t21-23\tit\t*\t*",
    ]
    corpus = load(WEBANNO.format(NAMED_ENTITY, "😀 A_B1 Co\n#Text=Parisians it", "\t\n".join(rows)))
    assert shown(corpus) == ["😀/O A_B1/B-Org_x Co/I-Org_x Paris/B-LOC ians/O it/<?>"]
    assert corpus.sentences[0].text == "😀 A_B1 Co\nParisians it"
    assert [(x.line, x.kind) for x in corpus.problems] == [(8, "overlapping spans"), (12, "span without a type")]


def test_webanno_s_layer_is_the_only_custom_one_or_must_be_chosen(tagged, refusal):
    def document(*layers):
        rows = "1-1\t0-3\tAda\tNNP\tPER\tgood\n1-2\t4-8\tleft\tVBD\t_\t_"
        return WEBANNO.format("\n".join([POS, *layers]), "Ada left", rows)

    one = document("#T_SP=webanno.custom.Name|kind")
    two = document("#T_SP=webanno.custom.Name|kind", "#T_SP=webanno.custom.Mood|polarity")
    assert tagged(one) == tagged(two, label_column="Name.kind") == ["Ada/B-PER left/O"]
    assert "Choose one with --label-column Name.kind" in refusal(two)
    assert tagged(one, label_column="POS") == ["Ada/NNP left/VBD"]


def conllu(*last_cells):
    rows = zip(("Ada", "Rao", "left"), last_cells, strict=True)
    return "".join(f"{n}\t{form}\t_\tX\t_\t_\t0\tdep\t_\t{last}\n" for n, (form, last) in enumerate(rows, 1))


@pytest.mark.parametrize(
    "content",
    [
        conllu("B-PER", "I-PER", "O"),
        conllu("B-PER", "I-PER", "_"),
        conllu("name=B-PER", "SpaceAfter=No|name=I-PER", "name=O"),
        conllu("NER=B-PER|SpaceAfter=No", "NER=I-PER", "_"),
        "1-2\tAdaRao" + "\t_" * 9 + "\n" + conllu("_\tB-PER", "_\tI-PER", "_\tO"),
        conllu("B-PER", "I-PER", "O").replace("\t", "  "),
        "# global.columns = FORM UPOS CONLL:NER X:NP\nAda\tX\tB-PER\tB-NP\nRao\tX\tI-PER\tI-NP\nleft\tX\tO\tO\n",
        "# global.columns = ID FORM X:CLASS\n1\tAda\t1:PER\n2\tRao\t1\n3\tleft\t*\n",
    ],
)
def test_conllu_s_entities_are_found_wherever_it_keeps_them(tagged, content):
    assert tagged(content) == ["Ada/B-PER Rao/I-PER left/O"]


def test_conllu_s_parts_of_speech_can_still_be_chosen_and_a_missing_one_can_be_unknown(tagged, refusal):
    assert tagged(conllu("name=B-PER", "_", "_"), label_column="upos") == ["Ada/X Rao/X left/X"]
    content = conllu("Gloss=B-52", "_", "_").replace("Rao\t_\tX", "Rao\t_\t_")
    assert "line 2: 'Rao' has no label in UPOS" in refusal(content)
    assert tagged(content, unknown_label="_") == ["Ada/X Rao/<?> left/X"]


def test_a_docbin_without_spacy_says_how_to_get_it(refusal, monkeypatch):
    monkeypatch.setitem(sys.modules, "spacy.tokens", None)
    assert "pip install spacy" in refusal(b"x", name="train.spacy")
