"""Times the children's answers through each interface: python bench/children.py"""

import json
from typing import Any

import grpc
import oculax
import pandas as pd
from cohorts import histories
from comparison import milliseconds, print_heading, print_row, processor, race, timed
from google.protobuf.json_format import ParseDict
from harness import ROOT, Server, run, serve, wire
from interfaces import over_http

FOLDER = ROOT / "build/bench/children"
METHODS = {"risk": "AssessRisk", "elongation": "EstimateElongation", "child": "AssessChild"}


def as_histories(table: Any) -> list[Any]:
    children: dict[str, Any] = {}
    for row in table.to_dict("records"):
        sex = "SEX_MALE" if row["sex"] == "M" else "SEX_FEMALE"
        child = children.setdefault(row["patient_id"], {"sex": sex, "visits": []})
        visit = {"date": f"{row['date']:%F}", "age_years": row["age"]}
        for eye in ("od", "os"):
            visit[eye] = {
                "refraction": {"ser_d": row[f"ser_{eye}"]},
                "axial_length_mm": row[f"al_{eye}"],
                "length_source": "OPTICAL",
                "k_mean_d": row[f"k_{eye}"],
            }
        child["visits"].append(visit)
    return list(children.values())


def time_command(server: Server, command: str, items: list[Any], table: Any) -> None:
    body = {"eyes" if command == "elongation" else "children": items}
    message = ParseDict(body, getattr(wire("myopia_pb2"), f"{METHODS[command]}Request")())
    table.to_csv(FOLDER / "table.csv", index=False)
    line = (command, FOLDER / "table.csv", "--overwrite", "--out", FOLDER / "answers")
    with grpc.insecure_channel(
        server.address, [("grpc.max_receive_message_length", -1)]
    ) as channel:
        call = getattr(wire("myopia_pb2_grpc").MyopiaStub(channel), METHODS[command])
        request = (json.dumps(body).encode(), "application/json")
        contenders = {
            "gRPC": timed(lambda _: call(message), 0.5),
            "HTTP": over_http(server, f"/v1/myopia/{command}", [request]),
            "CSV": timed(lambda _: run(*line), 0.5),
            "JSON": timed(lambda _: run(*line, "--json"), 0.5),
            "Python": timed(lambda _: getattr(oculax.Client(server.address), command)(table), 0.5),
        }
        print_row(f"`{command}`, {len(items):,}", *map(milliseconds, race(contenders, 1).values()))


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    print(processor())
    print_heading("work", "gRPC", "HTTP", "command, to CSV", "command, to JSON", "DataFrame")
    child = {"age_years": 7, "sex": "SEX_FEMALE", "od": {"ser_d": 0.25}}
    eye = {"age_years": 9, "sex": "SEX_MALE", "refraction": {"ser_d": -2}, "k_mean_d": 43}
    with serve("--http=127.0.0.1:0") as server:
        for count in (1, 10_000):
            rows = pd.DataFrame([{"age": 7, "sex": "F", "ser_od": 0.25}] * count)
            time_command(server, "risk", [child] * count, rows)
            rows = pd.DataFrame([{"age": 9, "sex": "M", "ser": -2, "k": 43}] * count)
            time_command(server, "elongation", [eye] * count, rows)
            time_command(server, "child", as_histories(histories(count)), histories(count))


if __name__ == "__main__":
    main()
