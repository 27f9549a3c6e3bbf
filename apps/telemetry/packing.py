"""How a packet's bytes are stored: deflated against a sample packet, since most of a packet is its field names."""

import zlib

# Stored packets cannot be read without this very text. A better one needs a new first byte.
FORMAT = b"\x01"
SAMPLE = (
    b'"FOTA_Download","Online","Interrupt","Alarm","Update","STOP":"T_Pump":"RE_L":["PF":["VFun":["IFun":["IHarm":['
    b'"AT":,"AH":,"AP":,"UV":,"WS":,"WD":,"RA":,"ST":[,"SM":[,"B_T":,"ConnTime":,"MCC":286,"MNC":1,"LAC":'
    b'{"Info":{"Command":"Timed","TimeStamp":"2027-01-10 10:00:00","ID":"0000000000000070","Firmware":"04.10.23"},'
    b'"Device":{"Power":{"B_IV":4.1,"B_AC":-0.1,"B_SOC":9,"B_CS":3},"IoT":{"Firmware":"25.30.226","IMEI":"35000000",'
    b'"ICCID":"8990010000000","RSSI":1,"TAC":2100,"CELLID":4,"WDS":28}},"Payload":{"STATUS":15,"PUBLISH":267422831,'
    b'"PCB_T":3,"PCB_H":2,"FQ":49.9,"VRMS":[23,"IRMS":[,"VHarm":[],"P":[.0],"Q":[.0],"S":[.0],"AE":[0.1],"RE_G":[0.0'
    b'],"WPIN":0.,"WPOUT":5.,"WFOUT":1}}'
)
WINDOW = -11  # 2 KiB, with no header; a small one is quick to set up


def pack(body: bytes) -> bytes:
    deflater = zlib.compressobj(wbits=WINDOW, memLevel=4, zdict=SAMPLE)
    return FORMAT + deflater.compress(body) + deflater.flush()


def unpack(stored: bytes | memoryview) -> bytes:
    return zlib.decompressobj(WINDOW, SAMPLE).decompress(stored[len(FORMAT) :])
