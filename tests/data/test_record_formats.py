import json

import pytest

from kerascrf.data import read

TEXT = "Ada left Oslo"
ADA = {"start": 0, "end": 3, "text": "Ada", "labels": ["PER"]}
OSLO = {"start": 9, "end": 13, "text": "Oslo", "labels": ["LOC"]}


def annotation(**regions):
    return {"result": [{"from_name": control, "value": region} for control, region in regions.items()]}


def test_label_studio_s_text_is_the_field_that_its_regions_quote(tagged):
    data = {"text": "A title", "body": TEXT, "label": [[0, 1, "OLD"]]}
    assert tagged([{"data": data, "annotations": [annotation(label=ADA)]}]) == ["Ada/B-PER left/O Oslo/O"]


def test_label_studio_s_ground_truth_wins_and_a_control_can_be_chosen(tagged):
    truth = annotation(people=ADA, places=OSLO) | {"ground_truth": True}
    task = {"data": {"text": TEXT}, "annotations": [truth, annotation()]}
    assert tagged([task]) == ["Ada/B-PER left/O Oslo/B-LOC"]
    assert tagged([task], label_column="places") == ["Ada/O left/O Oslo/B-LOC"]


def test_label_studio_s_predictions_are_read_only_on_request(tagged, refusal):
    task = {"data": {"text": TEXT}, "annotations": [], "predictions": [annotation(label=ADA)]}
    assert "--label-column predictions" in refusal([task])
    assert tagged([task], label_column="predictions") == ["Ada/B-PER left/O Oslo/O"]


def test_label_studio_s_csv_gives_each_task_once_whatever_its_columns_are_called(load, tagged):
    ada, oslo = (json.dumps([region]).replace('"', '""') for region in (ADA, OSLO))
    content = (
        "annotation_id,annotator,id,marks,story\n"
        f'12,2,1,"{oslo}","{TEXT},\nalone"\n9,1,1,"{ada}","{TEXT},\nalone"\n,,2,,Not done yet\n13,1,3,,[1] None [2]\n'
    )
    assert tagged(content) == ["Ada/O left/O Oslo/B-LOC ,/O alone/O", "[/O 1/O ]/O None/O [/O 2/O ]/O"]
    assert [(x.line, x.kind) for x in load(content).problems] == [(2, "several annotations"), (6, "left out")]


def test_prodigy_s_binary_records_are_merged_and_leave_the_rest_unknown(tagged):
    def binary(text, answer, *spans):
        return {"text": text, "spans": list(spans), "answer": answer, "_view_id": "ner"}

    records = [
        binary(TEXT, "accept", ADA),
        binary("No one", "accept"),
        binary(TEXT, "reject", {"start": 4, "end": 8, "label": "ORG"}),
        binary(TEXT, "accept", OSLO),
        binary("Ada ran", "accept", ADA),
        binary("Ada ran", "accept", ADA) | {"_view_id": "ner_manual"},
    ]
    assert tagged(records) == ["Ada/B-PER left/<?> Oslo/B-LOC", "No/O one/O", "Ada/B-PER ran/O"]


def test_dataturks_skips_what_has_no_label_or_no_annotation(load, tagged):
    marks = [{"label": labels, "points": [{"start": 0, "end": 3, "text": "Ada "}]} for labels in (["PER"], [])]
    records = [{"content": TEXT, "annotation": marks}, {"content": "Not done", "annotation": None}]
    assert tagged(records) == ["Ada/B-PER left/O Oslo/O"]
    assert [(x.line, x.kind) for x in load(records).problems] == [(1, "span without a type"), (2, "left out")]


def test_a_gliner_span_past_the_tokens_is_refused_with_a_remedy(tagged, refusal):
    records = [{"tokenized_text": ["to", "Oslo"], "ner": [[1, 2, "city name"]]}]
    assert "give --span-offsets tokens if" in refusal(records)
    assert tagged(records, span_offsets="tokens") == ["to/O Oslo/B-city name"]


def test_spacy_2_s_training_data_keeps_documents_and_missing_labels(load):
    tokens = [{"orth": "Ada", "ner": "U-PER"}, {"orth": "left", "ner": "O"}, {"orth": "it", "ner": "-"}]
    corpus = load([{"id": 0, "paragraphs": [{"sentences": [{"tokens": tokens}]}]}] * 2)
    assert [(s.labels, s.document) for s in corpus.sentences] == [(["U-PER", "O", "<?>"], n) for n in (1, 2)]


def own_output(labels, *found):
    spans = [{"start": start, "end": end, "label": label, "text": TEXT[start:end]} for start, end, label in found]
    return {"text": TEXT, "entities": spans, "tokens": TEXT.split(), "labels": labels.split()}


@pytest.mark.parametrize(
    "record",
    [
        own_output("S-PER O S-LOC", (0, 3, "PER"), (9, 13, "LOC")),
        own_output("O O O"),
        own_output("NNP VBD NNP", (0, 3, "NNP"), (4, 8, "VBD"), (9, 13, "NNP")),
        own_output("B E S", (0, 8, ""), (9, 13, "")),
    ],
)
def test_our_own_output_is_read_where_it_agrees_with_itself(load, record):
    corpus = load([record])
    assert corpus.sentences[0].labels == record["labels"] and not corpus.problems


def test_a_correction_to_our_own_output_is_never_lost(tagged, refusal):
    records = [own_output("O O O"), own_output("B-PER O O", (0, 3, "PER"), (9, 13, "LOC"))]
    assert "line 2: 'entities' and 'labels' disagree on 'Oslo'" in refusal(records)
    assert tagged(records, label_column="entities")[1] == "Ada/B-PER left/O Oslo/B-LOC"
    assert tagged(records, label_column="labels")[1] == "Ada/B-PER left/O Oslo/O"
    assert "disagree on 'Ada'" in refusal([own_output("B-PER O O")])


def test_spacy_s_docs_read_alike_from_memory_json_and_a_docbin(tmp_path, load):
    spacy = pytest.importorskip("spacy")
    nlp = spacy.blank("en")
    whole, partial, bare = nlp("Ada Rao  left Oslo."), nlp("Bo ran off"), nlp("Not annotated")
    whole.ents = [whole.char_span(0, 7, "PER")]
    partial.set_ents([partial.char_span(0, 2, "PER")], outside=[partial[1:2]], default="missing")
    spacy.tokens.DocBin(docs=[whole, partial, bare]).to_disk(tmp_path / "train.spacy")
    expected = [(whole.text, ["B-PER", "I-PER", "O", "O", "O"]), (partial.text, ["B-PER", "O", "<?>"])]
    for corpus in (read(tmp_path / "train.spacy"), read([whole, partial, bare])):
        assert [(s.text, s.labels) for s in corpus.sentences] == expected
        assert [(problem.line, problem.kind) for problem in corpus.problems] == [(3, "left out")]
    bare.spans["sc"] = [bare.char_span(0, 3, "X")]
    assert load([bare.to_json()]).sentences[0].labels == ["B-X", "O"]


def test_label_studio_s_flat_exports_ignore_regions_that_were_imported(tagged):
    task = {"text": TEXT, "old": [ADA], "annotator": 1}
    records = [task | {"id": 1, "label": [OSLO], "annotation_id": 5}, task | {"id": 2, "annotation_id": None}]
    assert tagged(records) == ["Ada/O left/O Oslo/B-LOC"]


@pytest.mark.parametrize(
    ("text", "value", "entity"),
    [
        ("İyi, to İZMİR now", "izmir", "İZMİR"),
        ("to KIRŞEHİR now", "Kırşehir", "KIRŞEHİR"),
        ("to ΒΟΛΟΣ", "βολος", "ΒΟΛΟΣ"),
    ],
)
def test_a_slot_s_value_is_found_in_any_letter_case(text, value, entity):
    [sentence] = read([{"text": text, "slots": {"city": value}}]).sentences
    assert sentence.tokens[sentence.labels.index("B-city")] == entity


def test_one_late_record_of_a_tool_claims_the_file():
    rejected = {"text": "Bo left", "spans": [], "answer": "reject"}
    corpus = read([{"text": "Ada left"}] * 300 + [rejected])
    assert "Prodigy" in corpus.description and len(corpus.sentences) == 300
