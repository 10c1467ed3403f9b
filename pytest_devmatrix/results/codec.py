"""Records to and from the objects on the lines of a results file.

Encoding gives exact built-in types only, since xdist's channel refuses even their subclasses.
Decoding raises `FieldError`.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Any

from ..core.arithmetic import ARITHMETICS, Remedy, declaration, shortest
from ..core.cell import Size
from ..core.device import DeviceInfo
from ..core.doubts import Doubt, Sign
from ..core.records import Ask, CellRecord, Failure, FailureKind, ModuleRecord
from ..core.status import Outcome, Status
from . import fields
from .fields import FieldError, Json, list_of, optional, required
from .records import (
    FIRST_RELEASE,
    FORMAT,
    EndRecord,
    ExpectedJob,
    MergeRecord,
    RuleRecord,
    RunRecord,
    Shard,
    Start,
)

_STATUSES = {status.value: status for status in Status}
_OUTCOMES = {outcome.value: outcome for outcome in Outcome}
_FAILURE_KINDS = {kind.value: kind for kind in FailureKind}
_SIGNS = {sign.value: sign for sign in Sign}
_SHARD = re.compile(r"([0-9]{1,9})/([0-9]{1,9})")
_MICROSECONDS = 6


def encode_header(record: RunRecord) -> dict[str, Any]:
    return {
        "kind": "run",
        "format": FORMAT,
        "job": record.job,
        "shard": record.shard and str(record.shard),
        "fingerprint": record.fingerprint,
        **_present(
            selected=record.selected,
            started=record.started,
            commit=record.commit,
            required=list(record.required),
            assumed=record.assumed,
            matrix=record.matrix,
            narrowed=_plain(record.narrowed),
            paths=_plain(record.paths),
        ),
        **({} if record.release == FIRST_RELEASE else {"release": record.release}),
        "cases": record.cases,
        **({"search": record.search} if record.search else {}),
        "seed": record.seed,
        "devices": [_plain(device.to_json()) for device in record.devices],
        "rules": [_encode_rule(rule) for rule in record.rules],
        **_present(roster=record.roster),
        **({} if record.files is None else {"files": _plain(record.files)}),
        "planned": list(record.planned),
        **_present(
            meanings={test: list(hashes) for test, hashes in record.meanings.items()},
        ),
    }


def decode_header(data: Json) -> RunRecord:
    required(data, "planned", list)
    meanings = optional(data, "meanings", dict) or {}
    files = optional(data, "files", dict)
    return RunRecord(
        files=None if files is None else {file: list_of(files, file, int) for file in files},
        devices=tuple(map(_decode_device, list_of(data, "devices", dict))),
        rules=tuple(map(_decode_rule, list_of(data, "rules", dict))),
        planned=list_of(data, "planned", str),
        started=optional(data, "started", str) or "",
        job=optional(data, "job", str),
        shard=_decode_shard(optional(data, "shard", str)),
        fingerprint=optional(data, "fingerprint", str),
        selected=optional(data, "selected", int),
        required=list_of(data, "required", str),
        commit=optional(data, "commit", str),
        assumed=optional(data, "assumed", str),
        cases=optional(data, "cases", str) or "quick",
        search=optional(data, "search", int) or 0,
        release=_decode_release(data),
        seed=optional(data, "seed", int) or 0,
        roster=optional(data, "roster", str) or "",
        matrix=optional(data, "matrix", str),
        narrowed=list_of(data, "narrowed", str),
        paths=list_of(data, "paths", str),
        meanings={test: list_of(meanings, test, str) for test in meanings},
    )


def _decode_release(data: Json) -> str:
    """The first release had two catalogues, and a test had other cells in each."""
    release = optional(data, "release", str) or FIRST_RELEASE
    catalogue = optional(data, "catalogue", int) or 1
    return release if catalogue == 1 else f"{release} with catalogue {catalogue}"


def encode_start(record: Start) -> dict[str, Any]:
    return {"kind": "start", "id": record.id, **_present(where=record.where, rerun=record.rerun)}


def decode_start(data: Json) -> Start:
    where, rerun = optional(data, "where", str), _decode_rerun(data)
    failed = optional(data, "failed", dict)
    cell = None if failed is None else decode_cell(failed)
    return Start(required(data, "id", str), where, rerun, cell)


def encode_cell(record: CellRecord) -> dict[str, Any]:
    data = {
        "kind": "cell",
        "id": record.id,
        "device": record.device,
        "axes": _plain(record.axes),
        "needs": list(record.needs),
        "status": record.status.value,
        "rules": list(record.rules),
        "outcome": record.outcome.value,
        "seconds": _seconds(record.seconds),
    }
    if record.setups:
        data["setups"] = {scope: _seconds(time) for scope, time in record.setups.items()}
    if not record.marked:
        data["marked"] = False
    if record.markers:
        data["markers"] = list(record.markers)
    if record.params:
        data["params"] = _plain(record.params)
    if record.asks:
        data["asks"] = [_encode_ask(ask) for ask in record.asks]
    if record.stale:
        data["stale"] = True
    if failure := record.failure:
        data["failure"] = {
            "kind": failure.kind.value,
            **_present(type=failure.type),
            "message": _plain(failure.message),
        }
        if remedy := failure.remedy:
            key = "skips_under" if remedy.skips else "passes_under"
            data["failure"][key] = list(shortest(remedy.arithmetic))
    if record.reason is not None:
        data["reason"] = _plain(record.reason)
    if record.bound_used is not None:
        data["bound_used"] = _plain(float(record.bound_used))
    if record.where is not None:
        data["where"] = record.where
    if record.rerun is not None:
        data["rerun"] = record.rerun
    if record.sources:
        data["sources"] = list(record.sources)
    if record.sizes:
        data["sizes"] = _plain(record.sizes)
    if record.values is not None:
        data["values"] = record.values
    if record.options:
        data["options"] = _plain(record.options)
    if record.unrecorded:
        data["unrecorded"] = list(record.unrecorded)
    if record.took_factor:
        data["took_factor"] = True
    if record.arithmetic is not None:
        data["arithmetic"] = list(record.arithmetic)
    if record.doubts:
        data["doubts"] = [
            {"sign": doubt.sign.value, **_present(rule=doubt.rule, among=doubt.among)}
            for doubt in record.doubts
        ]
    return data


def decode_cell(data: Json) -> CellRecord:
    setups = optional(data, "setups", dict)
    return CellRecord(
        id=required(data, "id", str),
        device=optional(data, "device", str),
        outcome=_decode_outcome(data),
        status=fields.choice(data, "status", _STATUSES) or Status.SUPPORTED,
        rules=list_of(data, "rules", str),
        axes=fields.scalars(data, "axes"),
        needs=list_of(data, "needs", str),
        seconds=fields.seconds("seconds", data.get("seconds", 0.0)),
        setups={key: fields.seconds(key, time) for key, time in setups.items()} if setups else {},
        marked=optional(data, "marked", bool) is not False,
        markers=list_of(data, "markers", str),
        params=optional(data, "params", dict) or {},
        asks=_decode_asks(data),
        sources=list_of(data, "sources", str),
        sizes=_decode_sizes(optional(data, "sizes", dict) or {}),
        values=optional(data, "values", str),
        options=optional(data, "options", dict) or {},
        unrecorded=list_of(data, "unrecorded", str),
        took_factor=optional(data, "took_factor", bool) or False,
        arithmetic=list_of(data, "arithmetic", str) if "arithmetic" in data else None,
        stale=optional(data, "stale", bool) or False,
        failure=_decode_failure(optional(data, "failure", dict)),
        reason=optional(data, "reason", str),
        bound_used=fields.number(data, "bound_used"),
        where=optional(data, "where", str),
        rerun=_decode_rerun(data),
        doubts=_decode_doubts(data),
    )


def encode_module(record: ModuleRecord) -> dict[str, Any]:
    return {
        "kind": "module",
        "id": record.id,
        "outcome": record.outcome.value,
        "reason": _plain(record.reason),
        **_present(
            asks=[_encode_ask(ask) for ask in record.asks],
            marked=record.marked or None,
            missing=_plain(record.missing),
        ),
    }


def decode_module(data: Json) -> ModuleRecord:
    return ModuleRecord(
        id=required(data, "id", str),
        outcome=_decode_outcome(data),
        reason=optional(data, "reason", str) or "",
        asks=_decode_asks(data),
        marked=optional(data, "marked", bool) or False,
        missing=optional(data, "missing", str),
    )


def encode_end(record: EndRecord) -> dict[str, Any]:
    return {
        "kind": "end",
        "exit_status": int(record.exit_status),
        "seconds": _seconds(record.seconds),
    }


def decode_end(data: Json) -> EndRecord:
    return EndRecord(
        exit_status=optional(data, "exit_status", int) or 0,
        seconds=fields.seconds("seconds", data.get("seconds", 0.0)),
    )


def encode_merge(record: MergeRecord) -> dict[str, Any]:
    expected = [
        {"job": job.name, **_present(devices=list(job.devices), shards=job.shards)}
        for job in record.expected
    ]
    return {"kind": "merge", **_present(expected=expected, unusable=list(record.unusable))}


def decode_merge(data: Json) -> MergeRecord:
    expected = (
        ExpectedJob(
            required(job, "job", str), list_of(job, "devices", str), optional(job, "shards", int)
        )
        for job in list_of(data, "expected", dict)
    )
    return MergeRecord(tuple(expected), list_of(data, "unusable", str))


def _encode_rule(rule: RuleRecord) -> dict[str, Any]:
    return {
        "id": rule.id,
        "reason": rule.reason,
        "where": rule.where,
        **_present(
            status=rule.status and rule.status.value,
            tolerance_factor=_plain(rule.tolerance_factor),
            arithmetic=list(rule.arithmetic),
            link=rule.link,
        ),
    }


def _decode_rule(data: Json) -> RuleRecord:
    return RuleRecord(
        id=required(data, "id", str),
        reason=optional(data, "reason", str) or "",
        where=optional(data, "where", str) or "",
        status=fields.choice(data, "status", _STATUSES),
        tolerance_factor=fields.number(data, "tolerance_factor"),
        link=optional(data, "link", str),
        arithmetic=list_of(data, "arithmetic", str),
    )


def _encode_ask(ask: Ask) -> dict[str, Any]:
    return {
        "call": ask.call,
        **_present(capability=ask.capability, axes=_plain(ask.axes)),
        "status": ask.status.value,
        "rules": list(ask.rules),
    }


def _decode_asks(data: Json) -> tuple[Ask, ...]:
    if "asks" not in data:
        return ()
    return tuple(
        Ask(
            call=required(ask, "call", str),
            status=fields.choice(ask, "status", _STATUSES) or Status.SUPPORTED,
            rules=list_of(ask, "rules", str),
            capability=optional(ask, "capability", str),
            axes=fields.scalars(ask, "axes"),
        )
        for ask in list_of(data, "asks", dict)
    )


def _decode_rerun(data: Json) -> str | None:
    """The first release's commands may have a flag that pytest now refuses."""
    command = optional(data, "rerun", str)
    return command and re.sub(r" --dm-catalogue=\d", "", command)


def _decode_doubts(data: Json) -> tuple[Doubt, ...]:
    if "doubts" not in data:
        return ()
    return tuple(
        Doubt(sign, optional(doubt, "rule", str), optional(doubt, "among", int))
        for doubt in list_of(data, "doubts", dict)
        # A later release may know more signs.
        if (sign := _SIGNS.get(required(doubt, "sign", str))) is not None
    )


def _decode_sizes(sizes: Json) -> dict[str, Size]:
    return {
        name: list_of(sizes, name, int) if type(size) is list else required(sizes, name, int)
        for name, size in sizes.items()
    }


def _decode_failure(data: Json | None) -> Failure | None:
    if data is None:
        return None
    return Failure(
        kind=_FAILURE_KINDS.get(optional(data, "kind", str) or "", FailureKind.EXCEPTION),
        message=optional(data, "message", str) or "",
        type=optional(data, "type", str),
        remedy=_decode_remedy(data),
    )


def _decode_remedy(data: Json) -> Remedy | None:
    passes, skips = (list_of(data, key, str) for key in ("passes_under", "skips_under"))
    names = passes or skips
    # A later release may know more declarations.
    is_known = names and set(names) <= set(ARITHMETICS)
    return Remedy(declaration(names), skips=not passes) if is_known else None


def _decode_outcome(data: Json) -> Outcome:
    outcome = fields.choice(data, "outcome", _OUTCOMES)
    if outcome is None:
        raise FieldError("'outcome' is missing")
    return outcome


def _decode_device(data: Json) -> DeviceInfo:
    facts = fields.scalars(data, "facts")
    backend, _, platform = (optional(data, "name", str) or "").rpartition("-")
    facts = {"backend": backend, "platform": platform, **facts}
    if not (facts["backend"] and facts["platform"]):
        raise fields.wrong("name", "a device's name, such as cupy-cuda", data.get("name"))
    return DeviceInfo(
        facts=facts,
        dtypes=frozenset(list_of(data, "dtypes", str)),
        modes=frozenset(list_of(data, "modes", str)),
        precisions=frozenset(list_of(data, "precisions", str)),
    )


def _decode_shard(text: str | None) -> Shard | None:
    if text is None:
        return None
    match = _SHARD.fullmatch(text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise fields.wrong("shard", '"K/N" with K from 1 to N', text)
    return Shard(int(match[1]), int(match[2]))


def _present(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value not in (None, "", [], {})}


def _seconds(value: float) -> float:
    return round(float(value), _MICROSECONDS) if 0 < value < math.inf else 0.0


def _plain(value: Any) -> Any:
    """`value` in types that both strict JSON and UTF-8 can hold."""
    if isinstance(value, str):
        if type(value) is str and value.isascii():
            return value
        return value.encode(errors="backslashreplace").decode()
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(float(value))
    if isinstance(value, dict | Mapping):
        return {_plain(str(key)): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return _plain(str(value))
