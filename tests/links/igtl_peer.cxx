// A client built on the reference library. It sends one message of each type, then prints those it is sent.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <list>
#include <string>

#include <igtlClientSocket.h>
#include <igtlImageMessage.h>
#include <igtlPointMessage.h>
#include <igtlPolyDataMessage.h>
#include <igtlPositionMessage.h>
#include <igtlSensorMessage.h>
#include <igtlStatusMessage.h>
#include <igtlStringMessage.h>
#include <igtlTrackingDataMessage.h>
#include <igtlTransformMessage.h>
#include <igtl_unit.h>

using namespace igtl;

static ClientSocket::Pointer connection;
static MessageHeader::Pointer header;

static void send(MessageBase* message, const char* name) {
  message->SetDeviceName(name);
  message->SetTimeStamp(1700000000, 1u << 30);
  message->Pack();
  connection->Send(message->GetPackPointer(), message->GetPackSize());
}

template <class Message> static typename Message::Pointer receive() {
  typename Message::Pointer message = Message::New();
  message->SetMessageHeader(header);
  message->AllocatePack();
  connection->Receive(message->GetPackBodyPointer(), message->GetPackBodySize());
  if (!(message->Unpack(1) & MessageHeader::UNPACK_BODY)) printf(" BAD-CRC");
  return message;
}

static void print(const float* numbers, int count) {
  for (int i = 0; i < count; i++) printf(" %g", numbers[i]);
}

static void send_all() {
  Matrix4x4 matrix = {{0, -1, 0, 10}, {1, 0, 0, 20}, {0, 0, 1, 30}, {0, 0, 0, 1}};
  auto transform = TransformMessage::New();
  transform->SetMatrix(matrix);
  send(transform, "transform");

  auto position = PositionMessage::New();
  position->SetPosition(1, 2, 3);
  position->SetQuaternion(0, 0, 0.6, 0.8);
  send(position, "position");

  auto tracking = TrackingDataMessage::New();
  for (const char* name : {"Probe", "Needle"}) {
    auto tool = TrackingDataElement::New();
    tool->SetName(name);
    tool->SetType(TrackingDataElement::TYPE_6D);
    tool->SetMatrix(matrix);
    tracking->AddTrackingDataElement(tool);
  }
  send(tracking, "tdata");

  auto image = ImageMessage::New();
  image->SetDimensions(3, 2, 1);
  image->SetSpacing(0.5, 2, 1);
  image->SetScalarType(ImageMessage::TYPE_UINT16);
  image->SetEndian(ImageMessage::ENDIAN_BIG);
  image->AllocateScalars();
  memcpy(image->GetScalarPointer(), "\0\1\0\2\0\3\1\0\2\0\3\0", 12);
  image->SetMatrix(matrix);
  send(image, "image");

  igtl_unit_data unit = {IGTL_UNIT_PREFIX_CENTI, {IGTL_UNIT_SI_BASE_METER, IGTL_UNIT_SI_BASE_SECOND}, {1, -2}};
  auto sensor = SensorMessage::New();
  sensor->SetLength(2);
  sensor->SetUnit(igtl_unit_pack(&unit));
  sensor->SetValue(0, 981);
  sensor->SetValue(1, -0.5);
  send(sensor, "sensor");

  auto text = StringMessage::New();
  text->SetString("hello");
  send(text, "string");

  auto status = StatusMessage::New();
  status->SetCode(StatusMessage::STATUS_HARDWARE_FAILURE);
  status->SetSubCode(-7);
  status->SetErrorName("Cable");
  status->SetStatusString("unplugged");
  send(status, "status");

  auto points = PointMessage::New();
  auto point = PointElement::New();
  point->SetName("Entry");
  point->SetPosition(4, 5, 6);
  points->AddPointElement(point);
  send(points, "point");

  auto corners = PolyDataPointArray::New();
  for (int i = 0; i < 3; i++) corners->AddPoint(i, 2 * i, 7);
  auto cells = PolyDataCellArray::New();
  cells->AddCell(std::list<igtlUint32>{2, 0, 1});
  auto model = PolyDataMessage::New();
  model->SetPoints(corners);
  model->SetPolygons(cells);
  send(model, "polydata");
}

static void print_body(const std::string& type) {
  Matrix4x4 matrix;
  float numbers[4];
  if (type == "TRANSFORM") {
    receive<TransformMessage>()->GetMatrix(matrix);
    print(matrix[0], 12);
  } else if (type == "POSITION") {
    auto message = receive<PositionMessage>();
    message->GetPosition(numbers);
    print(numbers, 3);
    message->GetQuaternion(numbers);
    print(numbers, 4);
  } else if (type == "TDATA") {
    TrackingDataElement::Pointer tool;
    receive<TrackingDataMessage>()->GetTrackingDataElement(1, tool);
    tool->GetMatrix(matrix);
    printf(" %s", tool->GetName());
    print(matrix[0], 12);
  } else if (type == "IMAGE") {
    auto message = receive<ImageMessage>();
    int size[3];
    message->GetDimensions(size);
    printf(" %dx%dx%d", size[0], size[1], size[2]);
    message->GetSpacing(numbers);
    print(numbers, 3);
    message->GetOrigin(numbers);
    print(numbers, 3);
    printf(" %d", static_cast<unsigned char*>(message->GetScalarPointer())[4]);
  } else if (type == "SENSOR") {
    auto message = receive<SensorMessage>();
    for (unsigned i = 0; i < message->GetLength(); i++) printf(" %g", message->GetValue(i));
  } else if (type == "STRING") {
    printf(" %s", receive<StringMessage>()->GetString());
  } else if (type == "STATUS") {
    auto message = receive<StatusMessage>();
    printf(" %d %s %s", message->GetCode(), message->GetErrorName(), message->GetStatusString());
  } else if (type == "POINT") {
    PointElement::Pointer point;
    receive<PointMessage>()->GetPointElement(0, point);
    point->GetPosition(numbers);
    printf(" %s", point->GetName());
    print(numbers, 3);
  } else if (type == "POLYDATA") {
    auto message = receive<PolyDataMessage>();
    message->GetPoints()->GetPoint(2, numbers);
    print(numbers, 3);
    std::list<igtlUint32> cell;
    message->GetPolygons()->GetCell(0, cell);
    for (auto index : cell) printf(" %u", index);
  }
}

int main(int, char** arguments) {
  connection = ClientSocket::New();
  if (connection->ConnectToServer("127.0.0.1", atoi(arguments[1]))) return 1;
  send_all();
  for (header = MessageHeader::New();;) {
    header->InitPack();
    if (connection->Receive(header->GetPackPointer(), header->GetPackSize()) != header->GetPackSize()) return 0;
    header->Unpack();
    printf("%s", header->GetDeviceName());
    print_body(header->GetDeviceType());
    printf("\n");
  }
}
