from .discovery import LOGIN_REFUSED as LOGIN_REFUSED
from .discovery import ServiceUnavailableError as ServiceUnavailableError
from .engine import ClientSession as ClientSession
from .engine import EngineConnection as EngineConnection
from .startup import open_connection as open_connection
from .startup import open_connections as open_connections
from .startup import retry_until_available as retry_until_available
from .worker_proxy import get_network_variables as get_network_variables
