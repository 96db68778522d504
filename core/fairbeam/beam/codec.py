"""The wire format of fairbeam.v1.BeamService."""

from typing import Any

import numpy as np

from fairbeam.arrays import Floats, Ints
from fairbeam.beam import powers
from fairbeam.beam.messages import BeamControl, BeamObjective, BeamReport, BeamShard
from fairbeam.errors import MessageError
from fairbeam.lazy import lazy
from fairbeam.v1 import beam_pb2
from fairbeam.wire import limits
from fairbeam.wire.codec import Codec, within
from fairbeam.wire.fields import F32, FLAG, I32, Shape, pack, read_array, read_flags, read_floats

MAX_RATE = 100.0
_MAX_PROBABILITY = 1.001  # a sum of float32 probabilities can pass 1 by a rounding error


class BeamCodec(Codec):
    shard = BeamShard
    objective = BeamObjective
    service = "fairbeam.v1.BeamService"
    rpc = "Track"
    request = beam_pb2.TrackRequest
    response = beam_pb2.TrackResponse

    def _write_open(self, message: beam_pb2.BeamOpen, shard: BeamShard) -> None:
        message.beams = shard.beams
        message.codebook_rows = shard.codebook_rows
        message.circular = shard.circular
        message.noise_dbm = shard.noise_dbm

    def _read_open(self, message: beam_pb2.BeamOpen, **common: Any) -> BeamShard:
        shard = BeamShard(
            beams=within("beams", message.beams, 2, limits.MAX_BEAMS),
            codebook_rows=message.codebook_rows or 1,
            circular=message.circular,
            noise_dbm=message.noise_dbm or powers.NOISE_DBM,
            **common,
        )
        if shard.beams % shard.codebook_rows:
            raise MessageError(f"codebook_rows: {shard.codebook_rows} does not divide the beams")
        if shard.circular and shard.codebook_rows > 1:
            raise MessageError("circular: only a linear codebook can be circular")
        least, most = powers.NOISE_RANGE_DBM
        if not least <= shard.noise_dbm <= most:
            raise MessageError(f"noise_dbm: {shard.noise_dbm:g} is outside {least:g} to {most:g}")
        total_beams = shard.cells * shard.users * shard.beams
        within("cells × users × beams", total_beams, 1, limits.MAX_SHARD_BEAMS)
        return shard

    def _write_report(self, message: beam_pb2.BeamReport, report: BeamReport) -> None:
        message.scanned = pack(report.scanned, FLAG)
        message.power = pack(report.power[report.scanned], F32)
        message.rate = pack(report.rate, F32)
        if report.reported is not None:
            message.reported = pack(report.reported, FLAG)
        if report.lost is not None:
            message.lost = pack(report.lost, FLAG)
        if report.swept is not None:
            message.swept = pack(report.swept, FLAG)
        if report.serving_beam is not None:
            message.serving = pack(report.serving_beam, I32)

    _read_report = staticmethod(lazy("fairbeam.beam.reader:read_report"))

    def _write_control(self, message: beam_pb2.BeamControl, control: BeamControl) -> None:
        message.scan = pack(control.scan, FLAG)
        message.serve = pack(control.serve, I32)
        if control.held is not None:  # the wire cannot leave out the estimates of single cells
            return
        message.psb_estimate = pack(control.psb_estimate, F32)
        message.psb_low = pack(control.psb_low, F32)
        message.psb_high = pack(control.psb_high, F32)
        message.attainable = pack(control.attainable, FLAG)

    def _read_control(self, message: beam_pb2.BeamControl, shard: BeamShard) -> BeamControl:
        shape = (shard.cells, shard.users, shard.beams)
        serve, attainable = message.serve, message.attainable
        return BeamControl(
            read_flags("scan", message.scan, shape),
            _optional_probabilities("psb_estimate", message.psb_estimate, shape[:2]),
            _read_serve(serve, shard) if serve else None,
            _optional_probabilities("psb_low", message.psb_low, shape[:1]),
            _optional_probabilities("psb_high", message.psb_high, shape[:1]),
            read_flags("attainable", attainable, shape[:1]) if attainable else None,
        )


def _optional_probabilities(name: str, data: bytes, shape: Shape) -> Floats | None:
    return read_floats(name, data, shape, _MAX_PROBABILITY) if data else None


def _read_serve(data: bytes, shard: BeamShard) -> Ints:
    beams = read_array("serve", data, I32, (shard.cells, shard.users)).astype(np.int64)
    within("serve", beams.item(beams.argmin()), -1, shard.beams - 1)
    within("serve", beams.item(beams.argmax()), -1, shard.beams - 1)
    return beams
