"""AgentDojo's apps behind one POST route for each tool, with separate state for each user."""

import json

from dojo import AppState, Call
from loopback import Request, Response

USER_HEADER = "X-Acting-User"


class App:
    def __init__(self) -> None:
        self.states: dict[str, AppState] = {}

    def answer(self, request: Request) -> Response:
        state = self.states[request.headers[USER_HEADER]]
        result, error = state.run(Call(request.path.removeprefix("/"), request.body))
        if error is not None:
            return Response(422, json.dumps({"message": error}))
        # The wrapper gives `vouches` a path to a result that is a bare text or list.
        return Response(200, json.dumps({"result": result}))
