"""Runs where the clients are installed: CLIENT PORT, with tensors as JSON on standard input.

Prints the outputs as JSON. Both clients keep their default, binary, encoding.
"""

import asyncio
import json
import sys

import numpy as np

MODEL = "model"


def ask_triton(address, tensors):
    import tritonclient.http as triton

    inputs = []
    for name, (datatype, array) in tensors.items():
        inputs.append(triton.InferInput(name, list(array.shape), datatype))
        inputs[-1].set_data_from_numpy(array)
    with triton.InferenceServerClient(address) as client:
        assert client.is_server_live() and client.is_server_ready() and client.is_model_ready(MODEL)
        result = client.infer(MODEL, inputs, request_id="seven")
        assert result.get_response()["id"] == "seven"
        names = [output["name"] for output in client.get_model_metadata(MODEL)["outputs"]]
    return {name: result.as_numpy(name) for name in names}


async def ask_kserve(address, tensors):
    import kserve

    inputs, url = [], f"http://{address}"
    for name, (datatype, array) in tensors.items():
        inputs.append(kserve.InferInput(name, list(array.shape), datatype))
        inputs[-1].set_data_from_numpy(array)
    client = kserve.InferenceRESTClient(kserve.RESTConfig(protocol="v2"))
    assert await client.is_server_live(url) and await client.is_server_ready(url)
    assert await client.is_model_ready(url, MODEL)
    result = await client.infer(url, kserve.InferRequest(MODEL, inputs, request_id="seven"), MODEL)
    await client.close()
    assert result.id == "seven"
    return {output.name: output.as_numpy() for output in result.outputs}


if __name__ == "__main__":
    address = f"127.0.0.1:{int(sys.argv[2])}"
    tensors = {
        name: (datatype, np.array(cells, object if datatype == "BYTES" else np.float64))
        for name, (datatype, cells) in json.load(sys.stdin).items()
    }
    ask = {"tritonclient": ask_triton, "kserve": lambda *given: asyncio.run(ask_kserve(*given))}[sys.argv[1]]
    outputs = {name: array.tolist() for name, array in ask(address, tensors).items()}
    json.dump(outputs, sys.stdout, default=bytes.decode)
