import csv

import pytest

from kerascrf.data import read
from kerascrf.data.formats import text
from kerascrf.errors import KerasCRFError

TWO = ["Ada/B-PER left/O", "Oslo/B-LOC slept/O"]
CONLLU = """# newdoc id = a
# text = I don't
1\tI\tI\tPRON\tPRP\t_\t2\tnsubj\t_\t_
2-3\tdon't\t_\t_\t_\t_\t_\t_\t_\t_
2\tdo\tdo\tAUX\tVBP\t_\t0\troot\t_\t_
3\tn't\tnot\tPART\tRB\t_\t2\tadvmod\t_\t_
3.1\tgo\tgo\tVERB\tVB\t_\t_\t_\t2:conj\t_

# newdoc id = b
1\t10 000\t10 000\tNUM\tCD\t_\t0\troot\t_\t_
"""


@pytest.mark.parametrize(
    "content",
    [
        "Ada B-PER\rleft O\r\rOslo B-LOC\rslept O",
        "Ada\tB-PER\t\nleft O\n\t\t\n  Oslo \t B-LOC \nslept\t\tO\n",
        "Ada\xa0B-PER\nleft\u3000O\n\nOslo B–LOC\nslept O\n",
        "Ada B-PER NNP\nleft O VBD\n\nOslo B-LOC NNP\nslept O VBD\n",
        "Ada B-PER B-NP\nleft O B-VP\n\nOslo B-LOC B-NP\nslept O B-VP\n",
        "# made in May\n# id = 1\nAda x y B-PER\nleft x y O\n\n#####\nOslo x y B-LOC\nslept x y O\n",
        "word tag\nAda B-PER\nleft O\n\nOslo B-LOC\nslept O\n",
        "Token\tKlasse\nAda\tB-PER\nleft\tO\n\nOslo\tB-LOC\nslept\tO\n",
        "Ada|B-PER\nleft|O\n\nOslo|B-LOC\nslept|O\n",
        "Ada, B-PER\nleft, O\n,\nOslo, B-LOC\nslept, O\n",
        "1 Ada B-PER\n2 left O\n1 Oslo B-LOC\n2 slept O\n",
        "7,Ada,B-PER\n7,left,O\n8,Oslo,B-LOC\n8,slept,O\n",
        "id,word,tag\n7,Ada,B-PER\n7,left,O\n8,Oslo,B-LOC\n8,slept,O\n,,\n",
        "sep=;\nWort;Klasse\nAda;B-PER\nleft;O\n;\nOslo;B-LOC\nslept;O\n",
        "句子编号,字,标签\n1,Ada,B-PER\n１,left,O\n2,Oslo,B-LOC\n2,slept,O\n",
        ",Tag,POS,Word,Sentence #,Note\n0,B-PER,N,Ada,1,hm\n,,,,,\n1,O,V,left,1\n2,B-LOC,N,Oslo,2,\n3,O,V,slept,2,\n",
        "sid,word,ner\n1,Ada,B-PER\n1,left,O\nsid,word,ner\n2,Oslo,B-LOC\n2,slept,O\n",
        '"token"\t"label"\n"Ada"\t"B-PER"\n"left"\t"O"\n\n"Oslo"\t"B-LOC"\n"slept"\t"O"\n',
        "```csv\ntoken,label\nAda,B-PER\nleft,O\n\nOslo,B-LOC\nslept,O\n```\n",
        "text,labels\nAda left,B-PER O\nOslo slept,B-LOC O\n",
        "Ada left\tB-PER O\nOslo slept\tB-LOC O\n",
        "text_a\tlabel\nAda\x02left\tB-PER\x02O\nOslo\x02slept\tB-LOC\x02O\n",
        """tokens,tags\n"['Ada', 'left']","['B-PER', 'O']"\n['Oslo' 'slept'],['B-LOC' 'O']\n""",
        'text,label\nAda left,"[{""start"": 0, ""end"": 3, ""labels"": [""PER""]}]"\nOslo slept,"[(0, 4, \'LOC\')]"\n',
    ],
)
def test_dialects_give_the_same_sentences(tagged, content):
    assert tagged(content) == TWO


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("New York\tB-LOC\nslept\tO\n", "New York/B-LOC slept/O"),
        ("北 B-LOC\n  O\n\u3000 O\n京 B-LOC\n", "北/B-LOC  /O \u3000/O 京/B-LOC"),
        ("10\xa0000 O\nfans O\nsang O\n", "10\xa0000/O fans/O sang/O"),
        ("# #\n7 CD\n#1 CD\n", "#/# 7/CD #1/CD"),
        ("#\tSYM\n7\tNUM\n", "#/SYM 7/NUM"),
        ('"\tO\n"hi"\tO\n"\tO\n', '"/O "hi"/O "/O'),
        ('""""\tO\n","\tO\nhi\tO\n', '"/O ,/O hi/O'),
        ("[ O\n{ O\n", "[/O {/O"),
        ("1 O\n2 B-X\n", "1/O 2/B-X"),
        ("O O\nB-52 B-X\nI O\n", "O/O B-52/B-X I/O"),
        ("I PRP\nO UH\n", "I/PRP O/UH"),
        ("word O\ntag O\n", "word/O tag/O"),
        ("and/or CC\n1/2 CD\n", "and/or/CC 1/2/CD"),
        ("DT the\nNN cat\nVB saw\nDT a\nNN dog\n", "the/DT cat/NN saw/VB a/DT dog/NN"),
        ("cats cat NOUN\nran run VERB\n", "cats/NOUN ran/VERB"),
        ("他 r\n来 v\n", "他/r 来/v"),
        ("北 B-地名\n京 I-地名\n", "北/B-地名 京/I-地名"),
        ("EU NNP B-NP O\nsaid VBD B-VP O\n", "EU/O said/O"),
        ("He PRP B-NP\nran VBD B-VP\n", "He/B-NP ran/B-VP"),
    ],
)
def test_odd_tokens_and_labels_stay_what_they_are(tagged, content, expected):
    assert tagged(content) == [expected]


def test_a_stray_blank_row_does_not_hide_a_column_of_sentence_numbers(load):
    corpus = load("id,word,tag\n1,a,O\n,,\n1,b,O\n2,c,O\n2,d,O\n3,e,O\n3,f,O\n")
    assert [s.tokens for s in corpus.sentences] == [["a", "b"], ["c", "d"], ["e", "f"]]


@pytest.mark.parametrize("row", ["sid,doc,word,ner", "# checked,,,"])
def test_a_repeated_header_or_a_comment_names_no_sentence_and_no_document(load, row):
    corpus = load(f"sid,doc,word,ner\n1,x,a,O\n{row}\n1,x,b,O\n2,x,c,O\n")
    assert [(s.tokens, s.document) for s in corpus.sentences] == [(["a", "b"], 1), (["c"], 1)]
    assert not corpus.problems


def test_blank_rows_part_sentences_where_their_column_is_empty(tagged):
    assert tagged("sentence,word,tag\n,Ada,B-PER\n,left,O\n,,\n,Oslo,B-LOC\n,slept,O\n") == TWO


@pytest.mark.parametrize("gap", [" ", "\t", ","])
def test_irregular_rows_keep_their_places_among_plain_ones_through_a_long_file(load, gap):
    block = ["# text = Ada #1 left", f"Ada{gap}B-PER", f"#1{gap}O", f"😀{gap} O", "# note", f"left{gap}I-X", ""]
    corpus = load("\n".join(block * 4_000))
    assert [(s.line, s.tokens) for s in corpus.sentences] == [
        (line, ["Ada", "#1", "😀", "left"]) for line in range(2, 28_000, 7)
    ]
    assert [problem.line for problem in corpus.problems] == list(range(6, 28_000, 7))


def test_a_note_over_several_lines_leaves_its_row_whole(load):
    corpus = load('word,tag,note\na,B-Y,"one\ntwo"\n"b\tc",I-Y,\nd,I-X,\n')
    assert [s.tokens for s in corpus.sentences] == [["a", "b\tc", "d"]]
    assert [problem.line for problem in corpus.problems] == [5]


def test_lists_in_cells_keep_their_escapes(tagged):
    row = r""""['it\'s', ""n't"", 'a\\b', '\xe9', '1,5']",['O' 'O' 'O' 'O' 'O']"""
    assert tagged(f"tokens,tags\n{row}\n") == ["it's/O n't/O a\\b/O é/O 1,5/O"]


def test_conllu_skips_multiword_tokens_and_empty_nodes(tagged, load):
    assert tagged(CONLLU) == ["I/PRON do/AUX n't/PART", "10 000/NUM"]
    assert tagged(CONLLU, token_column="lemma", label_column="xpos") == ["I/PRP do/VBP not/RB", "10 000/CD"]
    assert [(s.line, s.document) for s in load(CONLLU).sentences] == [(3, 1), (10, 2)]


def test_documents_come_from_marks_or_from_a_column(load):
    marked = load("-DOCSTART-\n\na O\n\nb O\n-DOCSTART- O\nc O\n")
    table = load("doc_id,sentence_id,word,tag\nx,1,a,O\nx,2,b,O\ny,2,c,O\n")
    assert [s.document for s in marked.sentences] == [s.document for s in table.sentences] == [1, 1, 2]


def test_two_columns_of_entity_labels_need_a_choice(tagged, refusal):
    content = "Oslo B-ORG B-LOC\nBank I-ORG O\n"
    assert "columns 2 and 3 each hold labels. Choose one with --label-column" in refusal(content)
    assert tagged(content, label_column="3") == ["Oslo/B-LOC Bank/O"]
    assert "a number from 1 to 3" in refusal(content, label_column="4")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\tNN\nNew York\nb\tVB\n", "line 2: 'New York' has no label"),
        ("#launch\nby O\nme O\n", "line 1: '#launch' has no label"),
        ("a O\nNew York B-LOC\nb O\n", "line 2: 'New York B-LOC' has 3 columns"),
        ("a N B-NP O\nb N I-NP\nc N O B-X\n", "line 2: 'b N I-NP' has no label in column 4"),
        ("a\nb\n", "line 1: 'a' has no label"),
        ("word,tag\na,O\n1,000,O\n", "line 3: '1,000,O' has 3 columns"),
        ('word,tag\n",O\na,O\n",O\n', "line 2: the token ',O\\na,O' runs over lines"),
        ('word,tag\na,O\n",O\n', "line 3: a quotation mark is not closed"),
        ("sentence_id,word\n1,a\n1,b\n", "none of its columns ('sentence_id', 'word') holds labels"),
        ("sentence,tag\n1,NN\n1,VB\n", "holds tokens"),
        ("word,tag\n", "no tokens"),
        ("Ada left London today.\n", "text without labels"),
        ("Ada left.\nShe came back late.\nIt rained all day in Oslo.\n", "text without labels"),
        (CONLLU.replace("AUX", "_"), "line 5"),
        (" \n\n", "empty"),
        ("a O\nb O\né O\n".encode("cp1252"), "line 3: this is not utf-8 text. Name its encoding with --encoding"),
        ("a O\n".encode("utf-16"), "--encoding"),
        ("a O\n".encode("utf-16-le"), "\\x00"),
        (b"PK\3\4xl/", "Save the sheet as CSV"),
    ],
)
def test_a_broken_file_is_refused_with_its_line_and_cause(refusal, content, message):
    assert message in refusal(content)


@pytest.mark.parametrize(
    ("content", "kind", "line"),
    [
        ("sentence,word,tag\n1,a,O\n2,b,O\n1,c,O\n", "sentence order", 4),
        ("word,tag\na,O\n#NAME?,O\n", "spreadsheet error", 3),
        ("word,tag\n" + "a,B-X\n" * 50, "no sentence breaks", 2),
    ],
)
def test_damage_by_a_spreadsheet_is_reported(load, content, kind, line):
    assert [(problem.kind, problem.line) for problem in load(content).problems] == [(kind, line)]


@pytest.mark.parametrize("encoding", ["gbk", "utf-16"])
def test_another_encoding_is_read_when_named(tagged, encoding):
    assert tagged("北 B-LOC\n京 I-LOC\n".encode(encoding), encoding=encoding) == ["北/B-LOC 京/I-LOC"]


def test_an_unknown_encoding_a_missing_file_and_a_file_past_the_limit_are_refused(refusal, tmp_path):
    assert "'klingon'" in refusal("a O", encoding="klingon")
    with pytest.raises(KerasCRFError, match=r"absent\.txt: it cannot be opened: no such file"):
        read(tmp_path / "absent.txt")
    with (tmp_path / "huge.txt").open("wb") as file:
        file.truncate(text.MAX_BYTES + 1)
    with pytest.raises(KerasCRFError, match="limit of 512 MiB"):
        read(tmp_path / "huge.txt")


def test_lines_are_counted_through_a_long_file_with_huge_tokens(load):
    corpus = load(("x" * 10_000 + " O\n\n") * 30 + "a B-X\nb I-X\n" * 5_000 + "\nc I-X")
    assert [len(s.tokens) for s in corpus.sentences] == [1] * 30 + [10_000, 1]
    assert [problem.line for problem in corpus.problems] == [10_062]


@pytest.mark.parametrize(
    ("content", "labels"),
    [
        ("North\tB-ORG\nAuto\tI-ORG\nnow\tO\n", "B-ORG I-ORG O"),
        ("a,NN\ntext,POS\nb,NN\n", "NN POS NN"),
        ("content\tPOS\nis\tNEU\ngood\tPOS\n", "POS NEU POS"),
        ("Ada;B-PER\nword;label\n", None),
        ("#\tSYM\nyes\ten\n#tag\tother\n", "SYM en other"),
        ("a O\n# B-X\n#b I-X\n", "O B-X I-X"),
    ],
)
def test_a_row_that_reads_as_data_is_never_dropped(load, refusal, content, labels):
    if labels is None:
        assert "line 2: the label 'label'" in refusal(content)
    else:
        corpus = load(content)
        assert corpus.sentences[0].labels == labels.split() and "skipped" not in corpus.description


def test_the_summary_counts_titles_headers_and_comments(load):
    corpus = load("Labels of May\n\nword,tag\n# checked,\nAda,B-PER\n\nword,tag\nleft,O\n")
    assert corpus.token_count == 2 and corpus.summary().endswith("4 lines skipped")


@pytest.mark.parametrize(
    "comment", ["## s1\t<Ada:PER> left", "#\tsource\t[2009]", "# id 7a\tdomain=en", "# newdoc id = 4", "# sent 1"]
)
@pytest.mark.parametrize("gap", ["\t", " _ _ "])
def test_comments_of_any_width_are_skipped(tagged, comment, gap):
    assert tagged(f"{comment}\nAda{gap}B-PER\nleft{gap}O\n\n{comment}\nOslo{gap}B-LOC\nslept{gap}O\n") == TWO


@pytest.mark.parametrize(
    ("content", "expected", "kind"),
    [
        ("a\tO\n\tO\nb\tB-X\n", "a/O b/B-X", "blank token"),
        ("a,O\n,O\nb,B-X\n", "a/O b/B-X", "blank token"),
        ("a O\nb B-Job Title\nc I-Job Title\n", "a/O b/B-Job Title c/I-Job Title", "type with a space"),
        ("a B-X\nb B-X B-Y\nc O\n", "a/B-X b/B-X c/O", "several labels"),
        ("a O\nb B-X|B-Y\n", "a/O b/B-X", "several labels"),
    ],
)
def test_one_odd_row_is_reported_and_the_rest_is_read(load, tagged, content, expected, kind):
    assert tagged(content) == [expected]
    assert [(problem.kind, problem.line) for problem in load(content).problems] == [(kind, 2)]


def test_reading_leaves_the_csv_module_as_it_was(load):
    before = csv.field_size_limit()
    assert load("word,tag\n" + "x" * 200_000 + ",O\n").token_count == 1
    assert csv.field_size_limit() == before


def test_a_blank_token_still_names_its_sentence(tagged):
    assert tagged("sentence,word,tag\n1,Ada,B-PER\n,left,O\n2,,O\n,Oslo,B-LOC\n,slept,O\n") == TWO


def test_a_sentence_s_number_is_not_its_text(load):
    corpus = load("""Sentence,Sentence #,Tag\nAda left,Sentence: 1,"['B-PER', 'O']"\n""")
    assert corpus.sentences[0].tokens == ["Ada", "left"]
